#include <bit>

#include "index/arange.h"
#include "index/op.h"
#include "kernels/launch.cuh"

namespace tare::cuda {
namespace {

/// The row of the [outer * extent, inner] table for value [slab, i, column], or -1 after reporting a bad
/// position.
__device__ std::int64_t locate(const Indexing& at, const std::int64_t* positions, std::int64_t slab,
                               std::int64_t i, std::int64_t column, StatusRef status) {
  const std::int64_t position =
      positions[at.per_element ? (slab * at.count + i) * at.table.inner + column : i];
  const std::int64_t entry = at.resolve(position);
  if (entry >= 0) return slab * at.table.extent + entry;
  report(status, position, at.table.extent);
  return -1;
}

template <class T>
__global__ void gather(Indexing at, const T* table, const std::int64_t* positions, T* values,
                       StatusRef status) {
  for (auto i = first_task(); i < at.table.outer * at.count * at.table.inner; i += task_stride()) {
    const std::int64_t row = i / at.table.inner;
    const std::int64_t column = i % at.table.inner;
    const std::int64_t from = locate(at, positions, row / at.count, row % at.count, column, status);
    values[i] = from >= 0 ? table[from * at.table.inner + column] : T{};
  }
}

/// A thread owns every `shares`th entry of one column, and meets all positions in order. Equal positions then
/// need no atomics, and always round alike.
template <class T>
__global__ void scatter(Indexing at, std::int64_t shares, bool adds, T* table, const std::int64_t* positions,
                        const T* values, StatusRef status) {
  const std::int64_t inner = at.table.inner;
  for (auto task = first_task(); task < at.table.outer * shares * inner; task += task_stride()) {
    const std::int64_t slab = task / inner / shares;
    const std::int64_t share = task / inner % shares;
    const std::int64_t column = task % inner;
    for (std::int64_t i = 0; i < at.count; ++i) {
      const std::int64_t row = locate(at, positions, slab, i, column, status);
      if (row < 0 || (row & (shares - 1)) != share) continue;
      const T value = values[(slab * at.count + i) * inner + column];
      T& entry = table[row * inner + column];
      entry = adds ? entry + value : value;
    }
  }
}

template <class T>
__global__ void progression(Progression values, std::int64_t count, T* y) {
  for (auto i = first_task(); i < count; i += task_stride()) y[i] = values.at<T>(i);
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
    constexpr std::int64_t threads_wanted = 1 << 16;
    const std::int64_t columns = at_.table.outer * at_.table.inner;
    const auto shares = static_cast<std::int64_t>(
        std::bit_ceil<std::uint64_t>(std::min({threads_wanted / columns, at_.table.extent, at_.count})));
    with_compute_type(table_.dtype, [&]<class T>(T) {
      launch_kernel(scatter<T>, grid_for(columns * shares), launch, at_, shares, adds_, launch.out<T>(),
                    launch.in<std::int64_t>(1), launch.in<T>(2), launch.status);
    });
  }

 private:
  Indexing at_;
  bool adds_;
  TensorSpec table_;
};

class ArangeOnGpu final : public Kernel {
 public:
  ArangeOnGpu(const Arange& op, const Signature& signature)
      : values_(op.values), result_(signature.outputs[0]) {}

  void run(const Launch& launch) const override {
    with_compute_type(result_.dtype, [&]<class T>(T) {
      launch_kernel(progression<T>, grid_for(result_.shape[0]), launch, values_, result_.shape[0],
                    launch.out<T>());
    });
  }

 private:
  Progression values_;
  TensorSpec result_;
};

const KernelFor<Arange, ArangeOnGpu> arange_registration(DeviceType::cuda, {.widen = Widen::all});
const KernelFor<Gather, GatherOnGpu> gather_registration(DeviceType::cuda);
const KernelFor<Scatter, ScatterOnGpu> scatter_registration(DeviceType::cuda, {.widen = Widen::all});

}  // namespace
}  // namespace tare::cuda
