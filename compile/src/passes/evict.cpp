// Activation checkpointing and offloading, decided at compile time. The pass simulates the program with a
// cache of `target` bytes. When an instruction needs room, the pass evicts the value with the lowest score:
// the cost of restoring the value, divided by its size and by the time until its next use. Just before that
// use, the value is restored into a new buffer. This is Dynamic Tensor Rematerialization (Kirisame et al.,
// 2021), with the advantage that a compiler knows all future uses.
//
// The same kernels run on the same inputs, including the random keys, so the results are bit-identical.
// Nothing is explicitly freed: an evicted buffer just has no later use, and the ArenaLayout reuses its
// memory.
#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "autograd/copy.h"
#include "passes/passes.h"
#include "passes/rematerialisation.h"

namespace tare {
namespace {

/// The time to move a byte to the host and back, relative to moving a byte within the GPU.
constexpr double offload_time = 100;
/// With too low a target, values are recomputed over and over. Recomputing stops once it has added this
/// multiple of the step's time.
constexpr double most_extra_time = 3;
/// Even then, restoring a value may evict and recompute its own sources over and over, which in a residual
/// network takes exponential time. So all evicting stops once the program has grown by this factor.
constexpr std::size_t most_growth = 16;
/// Scoring every value at every eviction would take cubic time. A value's score mostly rises until its next
/// use, so only this many of the values with the best previous scores are scored again.
constexpr std::size_t shortlist_size = 24;
/// To bound the time, a score follows a chain of evicted values for at most this many steps.
constexpr int most_visits = 512;
/// Special scores, which sort before all real scores.
constexpr double not_weighed = -2, dead = -1;

/// Returns the size below which values are not worth evicting. It also depends on the largest buffer, because
/// in a deep model every value may be small compared with the target.
std::size_t least_bytes_to_evict(const Program& program, std::size_t target) {
  std::size_t largest = 0;
  for (const Buffer& buffer : program.buffers)
    largest = std::max(largest, buffer.is_temporary() ? buffer.bytes : 0);
  return std::min(target / 1024, largest / 16);
}

class Eviction {
 public:
  Eviction(Program& program, Device device, std::size_t target, const MemoryPolicy& policy)
      : program_(program),
        device_(device),
        target_(target),
        policy_(policy),
        rematerialisations_(rematerialisations(program, device, least_bytes_to_evict(program, target))),
        original_(std::exchange(program.instructions, {})),
        values_(rematerialisations_.size()) {
    for (const Instruction& instruction : original_) total_time_ += time_of(instruction);
  }

  Evicted run() {
    for (; now_ < std::ssize(original_); ++now_) emit(now_, -1);
    return result_;
  }

 private:
  /// The current location of the value of one of the original buffers.
  struct Value {
    int buffer = -1, on_host = -1;
    int locks = 0;
    int visit = 0;
    double score = not_weighed;
  };
  struct Choice {
    int value = -1;
    double score = INFINITY;
    bool offloads = false;
  };

  std::size_t bytes_of(int value) const { return round_up(program_.buffers[value].bytes); }
  bool is_counted(int value) const {
    return program_.buffers[value].is_temporary() && program_.buffers[value].device == device_;
  }

  /// Appends original instruction `index` to the program. `wanted` is -1 for its first run, or else the value
  /// that the instruction is being repeated to recompute.
  void emit(int index, int wanted) {
    Instruction instruction = original_[index];
    std::vector<int> held;
    std::size_t needed = round_up(instruction.workspace_bytes);
    original_[index].for_each_view([&](const View& view) {
      if (is_written_anew(view, index, wanted)) {
        needed += is_counted(view.buffer) ? bytes_of(view.buffer) : 0;
      } else if (rematerialisations_[view.buffer].is_evictable) {
        bring_back(view.buffer);
        lock(held.emplace_back(view.buffer));
      }
    });
    const int overwritten = free_bytes_for(needed, index, wanted);

    for (View& view : instruction.inputs) view.buffer = place_of(view.buffer);
    if (overwritten >= 0) drop(overwritten);
    std::size_t output = 0;
    for (const View& view : original_[index].outputs) {
      instruction.outputs[output++].buffer = is_written_anew(view, index, wanted)
                                                 ? place_anew(view.buffer, index, wanted)
                                                 : place_of(view.buffer);
    }
    program_.instructions.push_back(std::move(instruction));
    for (const int value : held)
      unlock(value,
             rematerialisations_[value].next_use(wanted < 0 ? now_ + 1 : now_) < 0 ? dead : not_weighed);
    if (wanted >= 0) {
      result_.extra_time += time_of(original_[index]) / total_time_;
    } else {
      original_[index].for_each_view([&](const View& view) { forget_if_small(view.buffer); });
    }
  }

  /// Returns whether `view` is an output that needs a new buffer.
  bool is_written_anew(const View& view, int index, int wanted) const {
    const std::vector<View>& outputs = original_[index].outputs;
    if (std::less()(&view, outputs.data()) || !std::less()(&view, outputs.data() + outputs.size()))
      return false;
    if (wanted >= 0 && view.buffer != wanted) return true;
    return rematerialisations_[view.buffer].writers[0] == index && values_[view.buffer].buffer < 0;
  }

  int place_of(int value) const {
    return rematerialisations_[value].is_evictable ? values_[value].buffer : value;
  }

  int place_anew(int value, int index, int wanted) {
    if (!is_counted(value)) return value;
    const int buffer = wanted < 0 ? value : program_.add(program_.buffers[value]);
    // Another output of a repeated instruction is kept only if it is complete and currently evicted.
    const Rematerialisation& remat = rematerialisations_[value];
    const bool is_whole =
        remat.writers.size() == 1 && std::ranges::count(original_[index].outputs, value, &View::buffer) == 1;
    if (wanted < 0 || value == wanted || (remat.is_evictable && is_whole && values_[value].buffer < 0))
      settle(value, buffer);
    return buffer;
  }

  void settle(int value, int buffer) {
    values_[value].buffer = buffer;
    used_ += bytes_of(value);
    if (rematerialisations_[value].is_evictable && values_[value].locks == 0)
      present_.emplace(values_[value].score = not_weighed, value);
  }

  void lock(int value) {
    if (values_[value].locks++ == 0) present_.erase({values_[value].score, value});
  }

  void unlock(int value, double score) {
    if (--values_[value].locks == 0 && values_[value].buffer >= 0)
      present_.emplace(values_[value].score = score, value);
  }

  void rank(int value, double score) {
    if (present_.erase({values_[value].score, value}) > 0)
      present_.emplace(values_[value].score = score, value);
  }

  void drop(int value) {
    values_[value].buffer = -1;
    used_ -= bytes_of(value);
    present_.erase({values_[value].score, value});
  }

  /// Frees a non-evictable value at its last use. An evictable value stays until its memory is needed,
  /// because another value may have to be recomputed from it.
  void forget_if_small(int value) {
    if (!rematerialisations_[value].is_evictable && values_[value].buffer >= 0 &&
        rematerialisations_[value].last_use() == now_)
      drop(value);
  }

  void bring_back(int value) {
    Value& state = values_[value];
    if (state.buffer >= 0) return;
    lock(value);
    if (state.on_host >= 0) {
      free_bytes_for(bytes_of(value), -1, value);
      settle(value, program_.add(program_.buffers[value]));
      transfer(Transfer::Direction::upload, value, state.on_host, state.buffer);
    } else {
      for (const int writer : rematerialisations_[value].writers) emit(writer, value);
      result_.recomputed_bytes += bytes_of(value);
    }
    unlock(value, not_weighed);
  }

  void transfer(Transfer::Direction direction, int value, int from, int to) {
    const Buffer& buffer = program_.buffers[value];
    const auto spec = TensorSpec::dense({static_cast<std::int64_t>(buffer.bytes)}, uint8);
    program_.instructions.push_back(
        {std::make_shared<Offload>(direction), device_, {{from, spec}}, {{to, spec}}, buffer.owner});
    choose_kernel(program_.instructions.back(), false);
  }

  /// Evicts values until `needed` bytes are free for instruction `index`, which is -1 for an upload. Returns
  /// the input that the instruction will overwrite, or -1.
  int free_bytes_for(std::size_t needed, int index, int wanted) {
    int overwritten = -1;
    while (used_ + needed > target_ && program_.instructions.size() < most_growth * original_.size()) {
      Choice best;
      for (const int value : shortlist(index)) {
        const int locks = values_[value].locks;
        const bool is_input =
            locks == 1 && overwritten < 0 && index >= 0 && can_overwrite(index, value, wanted);
        if (locks > 0 && !is_input) continue;
        const Choice choice = weigh(value, is_input && wanted < 0 ? now_ + 1 : now_);
        rank(value, choice.score);
        best = std::ranges::min(best, choice, {}, &Choice::score);
        if (best.score < 0) break;
      }
      const auto next_best = present_.lower_bound({dead, 0});
      if (best.value < 0 && next_best != present_.end() && next_best->first < INFINITY) continue;
      if (best.value < 0) break;
      if (best.offloads) offload(best.value);
      if (values_[best.value].locks == 0) {
        drop(best.value);
      } else {
        overwritten = best.value;
        needed -= bytes_of(overwritten);
      }
    }
    return overwritten;
  }

  /// Returns the candidates for eviction: the inputs of instruction `index`, all values that have not been
  /// scored since their last use, and the best of the other values.
  std::vector<int> shortlist(int index) const {
    std::vector<int> values;
    for (const View& input : index >= 0 ? std::span(original_[index].inputs) : std::span<const View>()) {
      if (values_[input.buffer].locks > 0) values.push_back(input.buffer);
    }
    std::size_t weighed = 0;
    for (const auto& [score, value] : present_) {
      if (score != not_weighed && ++weighed > shortlist_size) break;
      values.push_back(value);
      if (score == dead) break;
    }
    std::ranges::sort(values);
    return values;
  }

  bool can_overwrite(int index, int value, int wanted) const {
    const Instruction& instruction = original_[index];
    const auto input =
        std::ranges::find(instruction.inputs, value, &View::buffer) - instruction.inputs.begin();
    for (int output = 0; input < std::ssize(instruction.inputs) && output < std::ssize(instruction.outputs);
         ++output) {
      if (is_written_anew(instruction.outputs[output], index, wanted) &&
          may_overwrite(program_, instruction, static_cast<int>(input), output)) {
        return true;
      }
    }
    return false;
  }

  /// Scores the eviction of a value that is not needed before instruction `from`. Lower is better.
  Choice weigh(int value, int from) {
    const Rematerialisation& remat = rematerialisations_[value];
    const int next = remat.next_use(from);
    if (next < 0) return {value, dead};
    if (remat.writers.back() >= now_) return {};
    const auto bytes = static_cast<double>(bytes_of(value));
    const double gain = bytes * (next - now_ + 1);
    if (values_[value].on_host >= 0) return {value, bytes * offload_time / 2 / gain};
    Choice best;
    if (policy_.offloads) best = {value, bytes * offload_time / gain, true};
    if (policy_.recomputes && result_.extra_time < most_extra_time && next <= remat.repeatable_until) {
      ++visit_;
      visits_left_ = most_visits;
      const double time = time_to_restore(value, next) + time_of_missing_users(value);
      if (time / gain < best.score) best = {value, time / gain};
    }
    return best;
  }

  /// Returns the time to restore `value` just before instruction `then`, assuming that the values in memory
  /// that are still needed then are not evicted.
  double time_to_restore(int value, int then) {
    if (std::exchange(values_[value].visit, visit_) == visit_ || --visits_left_ < 0) return 0;
    if (values_[value].on_host >= 0) return static_cast<double>(bytes_of(value)) * offload_time / 2;
    double time = rematerialisations_[value].time;
    for (const int source : rematerialisations_[value].sources) {
      if (values_[source].buffer < 0 || rematerialisations_[source].last_use() < then)
        time += time_to_restore(source, then);
    }
    return time;
  }

  /// Returns the time to recompute the evicted values that depend on `value`. Evicting `value` makes them
  /// more expensive, and counting that cost spreads the kept values evenly along a chain.
  double time_of_missing_users(int value) {
    double time = 0;
    for (const int user : rematerialisations_[value].users) {
      Value& state = values_[user];
      const bool is_missing = state.buffer < 0 && state.on_host < 0 &&
                              rematerialisations_[user].writers.back() < now_ &&
                              rematerialisations_[user].repeatable_until >= now_;
      if (is_missing && std::exchange(state.visit, visit_) != visit_ && --visits_left_ >= 0)
        time += rematerialisations_[user].time + time_of_missing_users(user);
    }
    return time;
  }

  void offload(int value) {
    Buffer pinned = program_.buffers[value];
    pinned.is_pinned = true;
    values_[value].on_host = program_.add(pinned);
    transfer(Transfer::Direction::download, value, values_[value].buffer, values_[value].on_host);
    result_.offloaded_bytes += bytes_of(value);
  }

  Program& program_;
  Device device_;
  std::size_t target_;
  MemoryPolicy policy_;
  std::vector<Rematerialisation> rematerialisations_;
  std::vector<Instruction> original_;
  std::vector<Value> values_;
  // The evictable, unlocked values that are in memory, ordered by their last scores.
  std::set<std::pair<double, int>> present_;
  std::size_t used_ = 0;
  int now_ = 0, visit_ = 0, visits_left_ = 0;
  double total_time_ = 0;
  Evicted result_;
};

}  // namespace

Evicted evict(Program& program, Device device, std::size_t target, const MemoryPolicy& policy) {
  return Eviction(program, device, target, policy).run();
}

}  // namespace tare
