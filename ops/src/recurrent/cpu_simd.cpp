// The CPU kernel for GRU and LSTM. Sequences are independent, so each thread runs some of them from start to
// end, with no barrier between time steps. Each thread then reads the whole weight matrix at every step. If
// the matrix overflows a thread's cache, the threads instead run all sequences together and divide up the
// matrix.
#include "common/checks.h"
#include "matmul/panels.h"
#include "memory/heap.h"
#include "recurrent/cells.h"
#include "simd/math.h"

namespace tare::HWY_NAMESPACE {
namespace {

/// The number of sequences that advance through time together.
constexpr std::int64_t group_size = 96;

template <class T>
struct PackLanes {
  Pack<T> load(const T* from) const { return Pack<T>::load(from, count, 0); }
  void store(T* to, Pack<T> value) const { value.store(to, count); }
  std::int64_t count;
};

template <class T, class Step>
[[gnu::flatten]] void for_all_units(const Step step, std::int64_t row, std::int64_t time) {
  constexpr std::int64_t size = Pack<T>::size;
  std::int64_t unit = 0;
  for (; unit + size <= step.units; unit += size) step(PackLanes<T>{size}, row, time, unit);
  if (unit < step.units) step(PackLanes<T>{step.units - unit}, row, time, unit);
}

template <RnnCell cell, class T>
class RecurrenceOnCpu final : public Kernel {
  using Row = HWY_NAMESPACE::Row<T>;

 public:
  RecurrenceOnCpu(const Recurrence& op, const Signature& signature)
      : sweep_(Sweep::of(op, signature)),
        is_forward_(op.pass == Recurrence::Pass::forward),
        all_gates_(gates_of(cell) * sweep_.units),
        state_size_(states_of(cell) * sweep_.units),
        panel_bytes_(round_up(is_forward_ ? sizeof(T) * Panels<T>::size(sweep_.units, all_gates_)
                                          : sizeof(T) * Panels<T>::size(all_gates_, sweep_.units))) {
    workspace_bytes = panel_bytes_ + (is_forward_ ? sweep_.batch * all_gates_ * sizeof(T) : 0);
  }

  void run(const Launch& launch) const override {
    std::copy_n(launch.in<T>(is_forward_ ? 2 : 7), sweep_.batch * state_size_, launch.out<T>(3));
    is_forward_ ? forward(launch) : backward(launch);
  }

 private:
  void forward(const Launch& launch) const {
    T* memory = static_cast<T*>(launch.workspace);
    const auto weight = Panels<T>::packed(memory, sweep_.units, all_gates_);
    weight.fill_in_parallel({launch.in<T>(1), 1, sweep_.units});
    const ForwardStep<cell, T> step(sweep_, launch, memory + panel_bytes_ / sizeof(T));
    for_each_turn([&](std::int64_t turn, std::int64_t first, std::int64_t last) {
      const std::int64_t time = step.time_of(turn);
      Row rows[group_size];
      std::size_t running = 0;
      for (std::int64_t row = first; row < last; ++row) {
        if (time < step.length(row))
          rows[running++] = {step.state + row * state_size_, step.product + row * all_gates_};
      }
      multiply(weight, {rows, running}, false);
      apply_gates(step, first, last, time);
    });
  }

  void backward(const Launch& launch) const {
    const auto weight = Panels<T>::packed(static_cast<T*>(launch.workspace), all_gates_, sweep_.units);
    weight.fill_in_parallel({launch.in<T>(1), sweep_.units});
    const BackwardStep<cell, T> step(sweep_, launch);
    for_each_turn([&](std::int64_t turn, std::int64_t first, std::int64_t last) {
      const std::int64_t time = step.time_of(step.steps - 1 - turn);
      Row rows[group_size];
      std::size_t running = 0;
      apply_gates(step, first, last, time);
      for (std::int64_t row = first; row < last; ++row) {
        if (time < step.length(row))
          rows[running++] = {step.dproduct + (row * step.steps + time) * all_gates_,
                             step.dstate + row * state_size_};
      }
      multiply(weight, {rows, running}, true);
    });
  }

  /// Calls `f(iteration, first row, last row)` for each group of sequences, in the order of the iterations.
  template <class F>
  void for_each_turn(F f) const {
    const auto take = [&](std::int64_t first, std::int64_t last) {
      for (; first < last; first += group_size) {
        for (std::int64_t turn = 0; turn < sweep_.steps; ++turn)
          f(turn, first, std::min(first + group_size, last));
      }
    };
    shares_weight() ? take(0, sweep_.batch)
                    : parallel_for(sweep_.batch, sweep_.steps * sweep_.units * all_gates_ / 8, take);
  }

  void multiply(const Panels<T>& weight, std::span<const Row> rows, bool adds) const {
    constexpr std::int64_t width = Panels<T>::width;
    Tasks(ceil_div(weight.columns, width), weight.depth * width, shares_weight() ? thread_count() : 1)
        .run([&](std::int64_t /*worker*/, std::int64_t panel) {
          weight.stream_panel(rows, panel * width, adds);
        });
  }

  template <class Step>
  void apply_gates(const Step& step, std::int64_t first, std::int64_t last, std::int64_t time) const {
    Tasks(last - first, 8 * all_gates_, shares_weight() ? thread_count() : 1)
        .run([&](std::int64_t /*worker*/, std::int64_t row) { for_all_units<T>(step, first + row, time); });
  }

  /// Returns whether threads divide up the weight matrix instead of the sequences. They do if the matrix is
  /// large, unless it has too few panels to occupy as many threads as the sequences would.
  bool shares_weight() const {
    return panel_bytes_ >= 1 << 20 && sweep_.units / Panels<T>::width >=
                                          std::min<std::int64_t>(thread_count(), sweep_.batch / tile_rows);
  }

  Sweep sweep_;
  bool is_forward_;
  std::int64_t all_gates_, state_size_;
  std::size_t panel_bytes_;
};

}  // namespace

std::unique_ptr<Kernel> cpu_recurrence(const Op& op, const Signature& signature) {
  return prepare_recurrence<RecurrenceOnCpu>(op, signature);
}

}  // namespace tare::HWY_NAMESPACE

namespace tare {
TARE_SIMD_KERNEL(Recurrence, cpu_recurrence, {.widen = Widen::halves})
}  // namespace tare
