#include "index/op.h"
#include "kernels/launch.cuh"

namespace tare::cuda {
namespace {

/// The table's offset for value [slab, i, column], or -1 after reporting a position that is out of range.
__device__ std::int64_t locate(const Indexing& at, const std::int64_t* positions, std::int64_t slab,
                               std::int64_t i, std::int64_t column, StatusRef status) {
  const std::int64_t position =
      positions[at.per_element ? (slab * at.count + i) * at.table.inner + column : i];
  const std::int64_t entry = at.resolve(position);
  if (entry >= 0) return (slab * at.table.extent + entry) * at.table.inner + column;
  report(status, position, at.table.extent);
  return -1;
}

template <class T>
__global__ void gather(Indexing at, const T* table, const std::int64_t* positions, T* values,
                       StatusRef status) {
  for (auto i = first_task(); i < at.table.outer * at.count * at.table.inner; i += task_stride()) {
    const std::int64_t row = i / at.table.inner;
    const std::int64_t entry =
        locate(at, positions, row / at.count, row % at.count, i % at.table.inner, status);
    values[i] = entry >= 0 ? table[entry] : T{};
  }
}

/// A thread owns a column and meets its positions in order, so equal positions need no atomics and always
/// round alike.
template <class T>
__global__ void scatter(Indexing at, bool adds, T* table, const std::int64_t* positions, const T* values,
                        StatusRef status) {
  for (auto task = first_task(); task < at.table.outer * at.table.inner; task += task_stride()) {
    const std::int64_t slab = task / at.table.inner;
    const std::int64_t column = task % at.table.inner;
    for (std::int64_t i = 0; i < at.count; ++i) {
      const std::int64_t entry = locate(at, positions, slab, i, column, status);
      const T value = values[(slab * at.count + i) * at.table.inner + column];
      if (entry >= 0) table[entry] = adds ? table[entry] + value : value;
    }
  }
}

class GatherOnGpu final : public Kernel {
 public:
  GatherOnGpu(const Gather& op, const Signature& signature)
      : at_(op.indexing), result_(signature.outputs[0]) {}

  void run(const Launch& launch) const override {
    with_bits_type(result_.dtype, [&]<class T>(T) {
      launch_kernel(gather<T>, grid_for(result_.shape.elements()), launch, at_, launch.in<T>(0),
                    launch.in<std::int64_t>(1), launch.out<T>(), launch.status);
    });
  }

 private:
  Indexing at_;
  TensorSpec result_;
};

class ScatterOnGpu final : public Kernel {
 public:
  ScatterOnGpu(const Scatter& op, const Signature& signature)
      : at_(op.indexing), adds_(op.action == Scatter::Action::add), table_(signature.outputs[0]) {}

  void run(const Launch& launch) const override {
    if (launch.outputs[0] != launch.inputs[0]) {
      check(cudaMemcpyAsync(launch.outputs[0], launch.inputs[0], table_.bytes(), cudaMemcpyDeviceToDevice,
                            static_cast<cudaStream_t>(launch.stream)),
            "cudaMemcpyAsync");
    }
    with_compute_type(table_.dtype, [&]<class T>(T) {
      launch_kernel(scatter<T>, grid_for(at_.table.outer * at_.table.inner), launch, at_, adds_,
                    launch.out<T>(), launch.in<std::int64_t>(1), launch.in<T>(2), launch.status);
    });
  }

 private:
  Indexing at_;
  bool adds_;
  TensorSpec table_;
};

const KernelFor<Gather, GatherOnGpu> gather_registration(DeviceType::cuda);
const KernelFor<Scatter, ScatterOnGpu> scatter_registration(DeviceType::cuda, {.widen = Widen::all});

}  // namespace
}  // namespace tare::cuda
