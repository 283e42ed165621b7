// Scatter without atomics. Values with the same index are added in a fixed order, so the result is
// deterministic.
#include "dispatch/registry.h"
#include "index/op.h"
#include "kernels/divisor.cuh"
#include "kernels/segments.cuh"
#include "memory/heap.h"
#include "sort/op.h"

namespace tare::cuda {
namespace {

/// Returns the table entry for `position`. If the position is out of range, reports it and returns -1.
__device__ std::int64_t entry_of(const Indexing& at, std::int64_t position, StatusRef status) {
  const std::int64_t entry = at.resolve(position);
  if (entry < 0) report(status, position, at.table.extent);
  return entry;
}

/// With few positions, comparing each with all the others is cheaper than sorting. Each thread takes one run
/// of values. The first thread with a given position writes the combined result for all its duplicates.
template <class Stored, class Index, int width>
__global__ void scatter_few(Indexing at, Divisor<Index> count, Divisor<Index> runs, bool adds,
                            const std::int64_t* positions, const Stored* values, Stored* table,
                            StatusRef status) {
#pragma unroll 1
  for (auto task = first_task<Index>();
       task < static_cast<Index>(at.table.outer) * count.value() * runs.value();
       task += task_stride<Index>()) {
    const auto [row, run] = runs.divide(task);
    const auto [slab, own] = count.divide(row);
    const auto task_of = [&, own = own](Index i) { return task + (i - own) * runs.value(); };
    const auto position_of = [&](Index i) { return positions[at.per_element ? task_of(i) : i]; };
    const std::int64_t entry = entry_of(at, position_of(own), status);
    bool is_first = entry >= 0;
    for (Index i = 0; is_first && i < own; ++i) is_first = at.resolve(position_of(i)) != entry;
    if (!is_first) continue;

    Stored* to =
        table +
        ((slab * static_cast<Index>(at.table.extent) + static_cast<Index>(entry)) * runs.value() + run) *
            width;
    const auto before = load_run<width>(to);
    Run<Computed<Stored>, width> total;
#pragma unroll
    for (int k = 0; k < width; ++k) total.each[k] = before[k];
#pragma unroll 1
    for (Index i = own; i < count.value(); ++i) {
      if (at.resolve(position_of(i)) != entry) continue;
      const auto value = load_run<width>(values + task_of(i) * width);
#pragma unroll
      for (int k = 0; k < width; ++k) total.each[k] = adds ? total.each[k] + value[k] : value[k];
    }
    store_run(to, total);
  }
}

/// Computes the sort keys. If every element has its own position, its key is its offset in the whole table.
__global__ void make_keys(Indexing at, std::int64_t count, const std::int64_t* positions, std::int64_t* keys,
                          StatusRef status) {
  const std::int64_t inner = at.table.inner;
  for (auto i = first_task(); i < count; i += task_stride()) {
    const std::int64_t entry = entry_of(at, positions[i], status);
    keys[i] = entry >= 0 && at.per_element
                  ? (i / (at.count * inner) * at.table.extent + entry) * inner + i % inner
                  : entry;
  }
}

class ScatterOnGpu : public Kernel {
 public:
  ScatterOnGpu(const Scatter& op, const Signature& signature)
      : at_(op.indexing), adds_(op.action == Scatter::Action::add), table_(signature.outputs[0]) {}

  void run(const Launch& launch) const final {
    if (launch.outputs[0] != launch.inputs[0]) {
      check(cudaMemcpyAsync(launch.outputs[0], launch.inputs[0], table_.bytes(), cudaMemcpyDeviceToDevice,
                            static_cast<cudaStream_t>(launch.stream)),
            "cudaMemcpyAsync");
    }
    if (at_.count > 0) scatter(launch);
  }

 protected:
  virtual void scatter(const Launch& launch) const = 0;

  Indexing at_;
  bool adds_;
  TensorSpec table_;
};

class ScatterFew final : public ScatterOnGpu {
 public:
  ScatterFew(const Scatter& op, const Signature& signature)
      : ScatterOnGpu(op, signature),
        addressing_{fits_32_bits(signature),
                    !at_.per_element && has_whole_runs(at_.table.inner, full_width(table_.dtype),
                                                       {table_, signature.inputs[2]})} {}

 private:
  void scatter(const Launch& launch) const override {
    with_stored_number(table_.dtype, [&]<class Stored>(Stored) {
      addressing_.apply<run_width_of<Stored>>([&]<class Index, int width>(Addressing<Index, width>) {
        const std::int64_t runs = at_.table.inner / width;
        launch_kernel(scatter_few<Stored, Index, width>, grid_for(at_.table.outer * at_.count * runs), launch,
                      at_, Divisor<Index>(at_.count), Divisor<Index>(runs), adds_, launch.in<std::int64_t>(1),
                      launch.in<Stored>(2), launch.out<Stored>(), launch.status);
      });
    });
  }

  AddressingChoice addressing_;
};

/// Scatters by sorting the positions. The workspace holds the keys, their sorted order, and then scratch
/// space that the sort and the sums use in turn.
class ScatterSorted final : public ScatterOnGpu {
 public:
  ScatterSorted(const Scatter& op, const Signature& signature)
      : ScatterOnGpu(op, signature),
        keys_(TensorSpec::dense({signature.inputs[1].shape.elements()}, int64)),
        sums_(at_.per_element ? Folded{1, table_.shape.elements(), 1} : at_.table, keys_.shape[0],
              {table_, signature.inputs[2]}, adds_) {
    const Argsort sort(op.name(), keys_.shape[0], false);
    sort_ = prepare(sort, {signature.device, {keys_}, sort.infer({keys_})});
    workspace_bytes = 2 * round_up(keys_.bytes()) + std::max(sort_->workspace_bytes, sums_.workspace_bytes());
  }

 private:
  void scatter(const Launch& launch) const override {
    auto* workspace = static_cast<std::byte*>(launch.workspace);
    void* const keys = workspace;
    void* const order = workspace + round_up(keys_.bytes());
    void* const rest = workspace + 2 * round_up(keys_.bytes());
    launch_kernel(make_keys, grid_for(keys_.shape[0]), launch, at_, keys_.shape[0],
                  launch.in<std::int64_t>(1), static_cast<std::int64_t*>(keys), launch.status);
    sort_->run({.inputs = {&keys, 1}, .outputs = {&order, 1}, .workspace = rest, .stream = launch.stream});
    sums_.run(launch, {static_cast<const std::int64_t*>(keys), static_cast<const std::int64_t*>(order),
                       launch.inputs[2], launch.outputs[0], rest});
  }

  TensorSpec keys_;
  SegmentSums sums_;
  std::shared_ptr<const Kernel> sort_;
};

std::unique_ptr<Kernel> prepare_native(const Op& op, const Signature& signature) {
  const auto& scatter = static_cast<const Scatter&>(op);
  if (scatter.indexing.count <= Scatter::most_unsorted)
    return std::make_unique<ScatterFew>(scatter, signature);
  return std::make_unique<ScatterSorted>(scatter, signature);
}

std::unique_ptr<Kernel> prepare_scatter(const Op& op, const Signature& signature) {
  return prepare_widened(prepare_native, is_floating(signature.inputs[0].dtype) ? Widen::none : Widen::all,
                         op, signature);
}

const KernelRegistration registration(typeid(Scatter), DeviceType::cuda, prepare_scatter);

}  // namespace
}  // namespace tare::cuda
