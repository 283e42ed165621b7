// The CPU kernels for optimizer updates. The CPU throws as soon as the status word is set, so unlike the
// GPU's kernels these need not check it.
#include "common/cpu.h"

#include <algorithm>

#include "update/merge_rows.h"
#include "update/op.h"

namespace tare {
namespace {

// The loop vectorises because the rule is a template argument, and the constants are in a local copy that no
// store can alias.
template <UpdateRule::Kind kind, bool is_plain, class T>
void update_run(const Stepper<T>& shared, std::int64_t to, std::int64_t from, std::int64_t count) {
  const Stepper<T> stepper = shared;
  for (std::int64_t i = 0; i < count; ++i) stepper.apply(kind, is_plain, to + i, from + i);
}

template <class T, bool is_plain>
auto loop_for(UpdateRule::Kind kind) {
  using enum UpdateRule::Kind;
  switch (kind) {
    case momentum: return &update_run<momentum, is_plain, T>;
    case nesterov: return &update_run<nesterov, is_plain, T>;
    case adam: return &update_run<adam, is_plain, T>;
    case adagrad: return &update_run<adagrad, is_plain, T>;
    case rmsprop: return &update_run<rmsprop, is_plain, T>;
    case rmsprop_momentum: return &update_run<rmsprop_momentum, is_plain, T>;
    case centered: return &update_run<centered, is_plain, T>;
    case centered_momentum: return &update_run<centered_momentum, is_plain, T>;
    default: return &update_run<sgd, is_plain, T>;
  }
}

class UpdateOnCpu final : public Kernel {
 public:
  UpdateOnCpu(const Update& op, const Signature& signature)
      : rule_(op.rule), dtype_(signature.inputs[0].dtype), sizes_(op.sizes(signature)) {
    for (const UpdateSize& size : sizes_) total_ += size.count;
  }

  void run(const Launch& launch) const override {
    parallel_for(total_, 1 + rule_.slots(), [&](std::int64_t first, std::int64_t last) {
      std::int64_t begin = 0;  // The gradient's offset, as if all were concatenated.
      for (std::size_t i = 0; i < sizes_.size() && begin < last; begin += sizes_[i++].count) {
        const std::int64_t end = begin + sizes_[i].count;
        if (first < end) update(launch, i, std::max(first, begin) - begin, std::min(last, end) - begin);
      }
    });
  }

 private:
  void update(const Launch& launch, std::size_t parameter, std::int64_t first, std::int64_t last) const {
    with_real_type(dtype_, [&]<class T>(T) {
      const auto operands = UpdateOperands<T>::of(launch, rule_, parameter);
      if (operands.is_skipped()) return;
      const Stepper<T> stepper(rule_, operands);
      const auto loop = rule_.is_plain() ? loop_for<T, true>(rule_.kind) : loop_for<T, false>(rule_.kind);
      if (!rule_.is_sparse) return loop(stepper, first, first, last - first);

      for (const std::int64_t width = sizes_[parameter].width; first < last;) {
        const std::int64_t row = operands.rows[first / width], column = first % width;
        const std::int64_t count = std::min(width - column, last - first);
        if (first + rows_ahead * width < last) {
          const std::int64_t later = operands.rows[first / width + rows_ahead];
          prefetch_row(operands.parameter, later, width);
          for (int slot = 0; slot < rule_.slots(); ++slot) prefetch_row(operands.slots[slot], later, width);
        }
        if (row >= 0) loop(stepper, row * width + column, first, count);
        first += count;
      }
    });
  }

  UpdateRule rule_;
  DType dtype_;
  std::vector<UpdateSize> sizes_;
  std::int64_t total_ = 0;
};

class MergeRowsOnCpu final : public Kernel {
 public:
  MergeRowsOnCpu(const MergeRows& op, const Signature& signature)
      : sorted_(op.sorted_rows(signature)), dtype_(signature.inputs[0].dtype) {}

  void run(const Launch& launch) const override {
    const SortedRows sorted = sorted_.of(launch);
    with_real_type(dtype_, [&]<class T>(T) {
      parallel_for(sorted.count, sorted.width, [&](std::int64_t first, std::int64_t last) {
        for (std::int64_t place = first; place < last; ++place) {
          const std::int64_t row = launch.out<std::int64_t>(1)[place] = sorted.starting_at(place);
          std::int64_t end = place;
          while (row >= 0 && sorted.at(end) == row) ++end;
          add_up(sorted, place, end, launch.in<T>(0), launch.out<T>() + place * sorted.width);
        }
      });
    });
  }

 private:
  template <class T>
  static void add_up(const SortedRows& sorted, std::int64_t begin, std::int64_t end, const T* values,
                     T* sum) {
    constexpr std::int64_t column_block = 128;
    for (std::int64_t column = 0; column < sorted.width; column += column_block) {
      const std::int64_t width = std::min(column_block, sorted.width - column);
      double totals[column_block];
      std::fill_n(totals, width, 0);
      for (std::int64_t place = begin; place < end; ++place) {
        const T* entry = values + sorted.order[place] * sorted.width + column;
        for (std::int64_t i = 0; i < width; ++i) totals[i] += entry[i];
      }
      std::copy_n(totals, width, sum + column);
    }
  }

  SortedRows sorted_;
  DType dtype_;
};

struct IncrementOnCpu final : Kernel {
  IncrementOnCpu(const Increment& /*op*/, const Signature& /*signature*/) {}
  void run(const Launch& launch) const override {
    if (const bool* guard = Increment::guard(launch); guard != nullptr && !*guard) return;
    for (void* counter : launch.outputs) ++*static_cast<std::int64_t*>(counter);
  }
};

const KernelFor<Update, UpdateOnCpu> update_registration(DeviceType::cpu);
const KernelFor<MergeRows, MergeRowsOnCpu> merge_registration(DeviceType::cpu);
const KernelFor<Increment, IncrementOnCpu> increment_registration(DeviceType::cpu);

}  // namespace
}  // namespace tare
