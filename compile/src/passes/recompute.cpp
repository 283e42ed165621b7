// Some activations are nearly free to compute, such as the output of a norm and its activation function. This
// pass does not keep such a value for the backward pass if its inputs are kept anyway. The late readers get a
// copy that is recomputed just before them, and that can fuse with them if they are element-wise.
//
// Time is measured in products, meaning ops that report FLOPs, such as matmuls and convolutions. Products
// take most of a step's time, and fusion never crosses them.
#include <algorithm>
#include <map>

#include "passes/passes.h"

namespace tare {
namespace {

/// A value is worth dropping if at least this many products run before its next reader.
constexpr int least_wait = 3;
constexpr int most_steps = 12, most_large_sources = 2;
constexpr int never = INT32_MAX;

class Recomputation {
 public:
  explicit Recomputation(Program& program)
      : program_(program),
        original_(std::exchange(program.instructions, {})),
        values_(program.buffers.size()) {
    int products = 0;
    for (int i = 0; i < std::ssize(original_); ++i) {
      times_.push_back(products);
      if (original_[i].op->flops(original_[i].signature()) > 0) ++products;
      for (const View& view : original_[i].inputs) values_[view.buffer].readers.push_back(i);
      for (const View& view : original_[i].outputs) values_[view.buffer].writers.push_back(i);
    }
  }

  bool run() {
    bool has_changed = false;
    for (const Instruction& instruction : original_) {
      if (!instruction.outputs.empty()) has_changed |= try_to_drop(instruction.outputs[0].buffer);
    }
    for (int i = 0; i < std::ssize(original_); ++i) {
      Instruction instruction = original_[i];
      const bool fuses = instruction.op->traits().cheap && instruction.outputs.size() == 1;
      for (View& view : instruction.inputs) {
        if (i < values_[view.buffer].dropped_from) continue;
        if (fuses) {
          view.buffer = copy_of(view.buffer, i);
          continue;
        }
        // A copy for an op that cannot fuse has to be stored anyway, so later readers reuse it.
        int& stored = values_[view.buffer].stored_copy;
        view.buffer = stored = stored < 0 ? copy_of(view.buffer, i) : stored;
      }
      program_.instructions.push_back(std::move(instruction));
      if (!fuses) copies_.clear();
    }
    return has_changed;
  }

 private:
  struct Value {
    std::vector<int> writers, readers;
    int dropped_from = never;  ///< The first instruction that reads a copy.
    int stored_copy = -1;
  };
  struct Cost {
    int steps = 0;
    std::vector<int> large_sources = {};
  };

  bool is_cheap(int buffer) const {
    const Value& value = values_[buffer];
    if (!program_.buffers[buffer].is_temporary() || value.writers.size() != 1) return false;
    const Instruction& writer = original_[value.writers[0]];
    return writer.op->traits().cheap && writer.outputs[0].buffer == buffer &&
           writer.outputs[0].spec.bytes() == program_.buffers[buffer].bytes;
  }

  /// Returns whether instruction `then` can read `source`, an input of `result`, without extending the
  /// lifetime of a large buffer.
  bool is_at_hand(int source, int result, int then) const {
    const Buffer& buffer = program_.buffers[source];
    const Value& value = values_[source];
    if (!buffer.is_temporary() || 8 * buffer.bytes <= program_.buffers[result].bytes) return true;
    return value.dropped_from == never && times_[value.readers.back()] >= times_[then];
  }

  bool can_repeat(int buffer, int result, int then, Cost& cost) const {
    if (!is_cheap(buffer) || ++cost.steps > most_steps) return false;
    const int writer = values_[buffer].writers[0];
    return std::ranges::all_of(original_[writer].inputs, [&](const View& input) {
      const std::vector<int>& writes = values_[input.buffer].writers;
      const auto next_write = std::ranges::lower_bound(writes, writer);
      if (next_write != writes.end() && *next_write < then) return false;
      if (!is_at_hand(input.buffer, buffer, then)) return can_repeat(input.buffer, result, then, cost);
      const bool is_large = 8 * program_.buffers[input.buffer].bytes > program_.buffers[result].bytes;
      if (is_large && std::ranges::count(cost.large_sources, input.buffer) == 0)
        cost.large_sources.push_back(input.buffer);
      return std::ssize(cost.large_sources) <= most_large_sources;
    });
  }

  /// Drops `buffer` during the longest gap between its uses, if possible. Its inputs were written earlier, so
  /// whether they are dropped has already been decided.
  bool try_to_drop(int buffer) {
    constexpr std::size_t least_bytes = 64 << 10;
    if (program_.buffers[buffer].bytes < least_bytes || !is_cheap(buffer)) return false;
    Value& value = values_[buffer];
    int longest = least_wait - 1, from = never;
    for (int previous = value.writers[0]; const int reader : value.readers) {
      const int wait = times_[reader] - times_[std::exchange(previous, reader)];
      if (wait > longest) std::tie(longest, from) = std::pair(wait, reader);
    }
    const auto can_serve = [&](int reader) {
      Cost cost;
      return reader < from || can_repeat(buffer, buffer, reader, cost);
    };
    if (from == never || !std::ranges::all_of(value.readers, can_serve)) return false;
    value.dropped_from = from;
    return true;
  }

  int copy_of(int buffer, int then) {
    if (const auto known = copies_.find(buffer); known != copies_.end()) return known->second;
    Instruction again = original_[values_[buffer].writers[0]];
    for (View& input : again.inputs) {
      if (!is_at_hand(input.buffer, buffer, then)) input.buffer = copy_of(input.buffer, then);
    }
    for (View& output : again.outputs) output.buffer = program_.add(program_.buffers[output.buffer]);
    return copies_[buffer] = program_.instructions.emplace_back(std::move(again)).outputs[0].buffer;
  }

  Program& program_;
  std::vector<Instruction> original_;
  std::vector<int> times_;
  std::vector<Value> values_;
  std::map<int, int> copies_;  // The copies made since the last op that cannot fuse.
};

}  // namespace

void recompute_cheap_values(Program& program) {
  const auto peak_of = [device = main_device(program)](const Program& version) {
    return std::ranges::max(bytes_over_time(version, device));
  };
  Program changed = program;
  if (!Recomputation(changed).run()) return;
  remove_dead_code(changed);
  // Keep the change only if it lowers the peak by a tenth. It does not if weight gradients dominate the peak.
  if (peak_of(changed) <= peak_of(program) / 10 * 9) program = std::move(changed);
}

}  // namespace tare
