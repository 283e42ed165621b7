// The gather and arange kernels.
#include "index/arange.h"
#include "index/op.h"
#include "kernels/copy.cuh"
#include "kernels/divisor.cuh"

namespace tare::cuda {
namespace {

/// Each thread copies one unit, of up to 16 bytes, of a row. If every element has its own index, a unit is
/// one element.
template <class T, class Index>
__global__ void gather(Indexing at, Divisor<Index> count, Divisor<Index> units, const T* __restrict__ table,
                       const std::int64_t* __restrict__ positions, T* values, StatusRef status) {
  const Index tasks = static_cast<Index>(at.table.outer) * count.value() * units.value();
#pragma unroll 1
  for (auto task = first_task<Index>(); task < tasks; task += task_stride<Index>()) {
    const auto [row, unit] = units.divide(task);
    const auto [slab, i] = count.divide(row);
    const std::int64_t position = positions[at.per_element ? task : i], entry = at.resolve(position);
    if (entry >= 0) {
      values[task] =
          table[(slab * static_cast<Index>(at.table.extent) + static_cast<Index>(entry)) * units.value() +
                unit];
    } else {
      report(status, position, at.table.extent);
      values[task] = {};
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
      : at_(op.indexing), is_32_bit_(fits_32_bits(signature)) {
    const TensorSpec &table = signature.inputs[0], &values = signature.outputs[0];
    int width = at_.per_element ? 1 : full_width(table.dtype);
    while (!has_whole_runs(at_.table.inner, width, {table, values})) width /= 2;
    units_ = at_.table.inner / width;
    unit_bytes_ = width * size_of(table.dtype);
  }

  void run(const Launch& launch) const override {
    with_unit(unit_bytes_,
              [&]<class T>(T) { is_32_bit_ ? queue<T, int>(launch) : queue<T, std::int64_t>(launch); });
  }

 private:
  template <class T, class Index>
  void queue(const Launch& launch) const {
    launch_kernel(gather<T, Index>, grid_for(at_.table.outer * at_.count * units_), launch, at_,
                  Divisor<Index>(at_.count), Divisor<Index>(units_), launch.in<T>(0),
                  launch.in<std::int64_t>(1), launch.out<T>(), launch.status);
  }

  Indexing at_;
  bool is_32_bit_;
  std::int64_t units_;
  std::size_t unit_bytes_;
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

}  // namespace
}  // namespace tare::cuda
