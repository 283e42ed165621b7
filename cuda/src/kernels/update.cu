#include "kernels/launch.cuh"
#include "update/merge_rows.h"
#include "update/op.h"

namespace tare::cuda {
namespace {

/// Each thread works out Adam's bias correction, so it takes several elements.
constexpr std::int64_t per_block = block_size * 8;

/// As many parameters as a kernel's arguments have room for. Each has a run of blocks.
template <class T>
struct Parameters {
  static constexpr std::size_t most = 36;
  struct One {
    UpdateOperands<T> operands;
    UpdateSize size;
    std::int64_t last_block;
  } each[most];
};

/// Updates the run of a dense parameter that starts at `first`, in registers.
template <class T>
__device__ void update_run(const UpdateRule& rule, const Stepper<T>& stepper, const UpdateOperands<T>& at,
                           std::int64_t first) {
  constexpr int most_slots = UpdateRule::most_slots;
  FullRun<T> parameter = load_run(at.parameter + first), slots[most_slots] = {};
  const FullRun<T> gradient = load_run(at.gradient + first);
  for (int i = 0; i < most_slots; ++i) {
    if (at.slots[i] != nullptr) slots[i] = load_run(at.slots[i] + first);
  }
  UpdateOperands<T> copies{};
  copies.parameter = parameter.each;
  copies.gradient = gradient.each;
  for (int i = 0; i < most_slots; ++i) copies.slots[i] = slots[i].each;
  const Stepper<T> on_copies = stepper.on(copies);
#pragma unroll
  for (int k = 0; k < run_width_of<T>; ++k) on_copies.apply(rule.kind, rule.is_plain(), k, k);
  store_run(at.parameter + first, parameter);
  for (int i = 0; i < most_slots; ++i) {
    if (at.slots[i] != nullptr) store_run(at.slots[i] + first, slots[i]);
  }
}

template <class T>
__global__ void update(UpdateRule rule, const __grid_constant__ Parameters<T> parameters,
                       const StatusWord* status) {
  if (status->site != 0) return;
  const auto* own = parameters.each;
  while (own->last_block <= blockIdx.x) ++own;
  if (own->operands.is_skipped()) return;
  const std::int64_t first_block = own == parameters.each ? 0 : own[-1].last_block;
  const std::int64_t stride = (own->last_block - first_block) * blockDim.x;
  const Stepper<T> stepper(rule, own->operands);
  const bool is_plain = rule.is_plain();
  const auto [count, width] = own->size;
  const std::int64_t thread = (blockIdx.x - first_block) * blockDim.x + threadIdx.x;
  const std::int64_t runs = rule.is_sparse ? 0 : count / run_width_of<T>;
  for (auto i = thread; i < runs; i += stride) update_run(rule, stepper, own->operands, i * run_width_of<T>);
  for (auto i = runs * run_width_of<T> + thread; i < count; i += stride) {
    const std::int64_t to = rule.is_sparse ? own->operands.rows[i / width] * width + i % width : i;
    if (to >= 0) stepper.apply(rule.kind, is_plain, to, i);
  }
}

/// One row may fill most of a batch, as padding does. So runs are cut at each multiple of this, and a thread
/// sums one column of one piece.
constexpr std::int64_t piece = 64;

template <class T>
__global__ void sum_pieces(SortedRows sorted, const T* values, T* sums) {
  for (auto i = first_task(); i < sorted.count * sorted.width; i += task_stride()) {
    std::int64_t place = i / sorted.width;
    const std::int64_t row = place % piece == 0 ? sorted.at(place) : sorted.starting_at(place);
    double total = 0;
    for (const std::int64_t end = (place / piece + 1) * piece;
         row >= 0 && place < end && sorted.at(place) == row; ++place)
      total += values[sorted.order[place] * sorted.width + i % sorted.width];
    sums[i] = static_cast<T>(total);
  }
}

/// The thread at the start of a run collects the run's later pieces, which no other thread touches.
template <class T>
__global__ void join_pieces(SortedRows sorted, T* sums, std::int64_t* rows) {
  const std::int64_t columns = sorted.width > 0 ? sorted.width : 1;  // The rows are due even without values.
  for (auto i = first_task(); i < sorted.count * columns; i += task_stride()) {
    const std::int64_t start = i / columns, column = i % columns, row = sorted.starting_at(start);
    if (column == 0) rows[start] = row;
    if (row < 0 || sorted.width == 0) continue;
    double total = sums[i];
    for (std::int64_t place = (start / piece + 1) * piece; sorted.at(place) == row; place += piece) {
      total += sums[place * columns + column];
      sums[place * columns + column] = 0;
    }
    sums[i] = static_cast<T>(total);
  }
}

struct Counters {
  std::int64_t* each[block_size];
};

__global__ void increment(const __grid_constant__ Counters counters, const bool* guard,
                          const StatusWord* status) {
  if (status->site == 0 && (guard == nullptr || *guard)) ++*counters.each[threadIdx.x];
}

class UpdateOnGpu final : public Kernel {
 public:
  UpdateOnGpu(const Update& op, const Signature& signature)
      : rule_(op.rule), dtype_(signature.inputs[0].dtype), sizes_(op.sizes(signature)) {}

  void run(const Launch& launch) const override {
    with_real_type(dtype_, [&]<class T>(T) {
      for (std::size_t first = 0; first < sizes_.size(); first += Parameters<T>::most) {
        Parameters<T> parameters{};
        unsigned blocks = 0;
        for (std::size_t i = first; i < std::min(first + Parameters<T>::most, sizes_.size()); ++i) {
          blocks += grid_for(sizes_[i].count, per_block).blocks.x;
          parameters.each[i - first] = {UpdateOperands<T>::of(launch, rule_, i), sizes_[i], blocks};
        }
        if (blocks > 0)
          launch_kernel(update<T>, {blocks, block_size}, launch, rule_, parameters, launch.status.word);
      }
    });
  }

 private:
  UpdateRule rule_;
  DType dtype_;
  std::vector<UpdateSize> sizes_;
};

class MergeRowsOnGpu final : public Kernel {
 public:
  MergeRowsOnGpu(const MergeRows& op, const Signature& signature)
      : sorted_(op.sorted_rows(signature)), dtype_(signature.inputs[0].dtype) {}

  void run(const Launch& launch) const override {
    const SortedRows sorted = sorted_.of(launch);
    const Grid grid = grid_for(sorted.count * std::max<std::int64_t>(sorted.width, 1));
    with_real_type(dtype_, [&]<class T>(T) {
      launch_kernel(sum_pieces<T>, grid, launch, sorted, launch.in<T>(0), launch.out<T>());
      launch_kernel(join_pieces<T>, grid, launch, sorted, launch.out<T>(), launch.out<std::int64_t>(1));
    });
  }

 private:
  SortedRows sorted_;
  DType dtype_;
};

struct IncrementOnGpu final : Kernel {
  IncrementOnGpu(const Increment& /*op*/, const Signature& /*signature*/) {}
  void run(const Launch& launch) const override {
    for (std::size_t first = 0; first < launch.outputs.size(); first += block_size) {
      const auto count =
          static_cast<unsigned>(std::min<std::size_t>(launch.outputs.size() - first, block_size));
      Counters counters{};
      for (unsigned i = 0; i < count; ++i) counters.each[i] = launch.out<std::int64_t>(first + i);
      launch_kernel(increment, {1, count}, launch, counters, Increment::guard(launch), launch.status.word);
    }
  }
};

const KernelFor<Update, UpdateOnGpu> update_registration(DeviceType::cuda);
const KernelFor<MergeRows, MergeRowsOnGpu> merge_registration(DeviceType::cuda);
const KernelFor<Increment, IncrementOnGpu> increment_registration(DeviceType::cuda);

}  // namespace
}  // namespace tare::cuda
