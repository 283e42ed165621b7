// An optimizer normally runs after the backward pass, so all gradients exist at once. This pass moves each
// parameter's update, with its finiteness check and whatever else it needs, to the earliest point that the
// data dependencies allow. The gradient's memory is free from there on. No value changes. Global clipping and
// loss scaling make every update depend on all gradients, so with either of them the updates stay where they
// were.
//
// Every update still comes after everything that can fail in the forward pass, and after the check of its own
// gradient. But a later gradient may fail its check, so each check's error lists the parameters that were
// updated before it.
#include <algorithm>
#include <ranges>
#include <set>

#include "commit/finite.h"
#include "device/backend.h"
#include "passes/passes.h"
#include "update/op.h"

namespace tare {
namespace {

const Update* as_update(const Instruction& instruction) {
  return dynamic_cast<const Update*>(instruction.op.get());
}
bool is_of_backward_pass(const Instruction& instruction) {
  return instruction.owner.kind == memory::Kind::gradient;
}

/// Lists the names. A long list is abbreviated to its ends, since the names follow the order of the backward
/// pass.
std::string in_words(const std::vector<std::string>& names) {
  constexpr std::size_t most_listed = 8;
  if (names.size() > most_listed)
    return text("{} parameters, from {} back to {}", names.size(), names.front(), names.back());
  std::string all;
  for (const std::string& name : names) all += (all.empty() ? "" : ", ") + name;
  return all;
}

class EarlyUpdates {
 public:
  explicit EarlyUpdates(Program& program) : program_(program) {
    for (const Instruction& instruction : program.instructions) {
      if (const Update* update = as_update(instruction))
        gradients_.insert(instruction.inputs[update->rule.outputs()].buffer);
    }
  }

  void run() {
    split_checks();
    const std::vector<std::vector<int>> before = places(find_movable());
    std::vector<Instruction> all = std::exchange(program_.instructions, {});
    for (const int index : std::views::join(before)) program_.instructions.push_back(std::move(all[index]));
    tell_checks();
  }

 private:
  bool is_check_of_gradient(const Instruction& instruction) const {
    return dynamic_cast<const CheckFinite*>(instruction.op.get()) != nullptr &&
           gradients_.contains(instruction.inputs[0].buffer);
  }

  static void name_subject(Instruction& check, const std::string& subject) {
    check.op = std::make_shared<CheckFinite>(std::vector{subject},
                                             static_cast<const CheckFinite&>(*check.op).squares);
    if (check.site != 0) check.site = site_of(*check.op, nullptr);
  }

  void split_checks() {
    for (Instruction& whole : std::exchange(program_.instructions, {})) {
      const auto* check = dynamic_cast<const CheckFinite*>(whole.op.get());
      for (std::size_t i = 0; check != nullptr && i < check->subjects.size(); ++i) {
        const View flag{program_.add(program_.buffers[whole.outputs[0].buffer]), whole.outputs[0].spec};
        program_.instructions.push_back(
            {whole.op, whole.device, {whole.inputs[i]}, {flag}, whole.owner, whole.site});
        name_subject(program_.instructions.back(), check->subjects[i]);
      }
      if (check == nullptr) program_.instructions.push_back(std::move(whole));
    }
  }

  /// Marks the instructions that may move. They lie between a backward pass and its last update, and are the
  /// updates, the checks, the transfers of optimizer state, and the instructions that compute their inputs.
  std::vector<bool> find_movable() const {
    std::vector<bool> movable(program_.instructions.size());
    std::set<int> needed;
    for (std::size_t i = movable.size(); i-- > 0;) {
      const Instruction& instruction = program_.instructions[i];
      if (is_of_backward_pass(instruction)) needed.clear();
      const auto matters = [&](const View& output) {
        const Buffer& buffer = program_.buffers[output.buffer];
        return needed.contains(output.buffer) || buffer.owner.kind == memory::Kind::optimizer_state;
      };
      movable[i] =
          as_update(instruction) != nullptr ||
          (!needed.empty() && (instruction.site != 0 || std::ranges::any_of(instruction.outputs, matters)));
      if (!movable[i]) continue;
      for (const View& input : instruction.inputs) needed.insert(input.buffer);
    }
    return movable;
  }

  /// Returns the instructions that run at each position, in their original order. An instruction that does
  /// not move comes first at its position.
  std::vector<std::vector<int>> places(const std::vector<bool>& movable) {
    std::vector<std::vector<int>> at(movable.size() + 1);
    std::vector<int> written(program_.buffers.size()), touched = written, checked = written;
    int last_failure = 0, end_of_backward_pass = 0;
    for (int i = 0; i < std::ssize(movable); ++i) {
      const Instruction& instruction = program_.instructions[i];
      const bool is_update = as_update(instruction) != nullptr;
      int place = !movable[i] ? i + 1 : is_update || instruction.site != 0 ? last_failure : 0;
      for (const View& view : instruction.inputs)
        place = std::max({place, written[view.buffer], checked[view.buffer]});
      for (const View& view : instruction.outputs) place = std::max(place, touched[view.buffer]);
      at[place].push_back(i);

      instruction.for_each_view(
          [&](const View& view) { touched[view.buffer] = std::max(touched[view.buffer], place); });
      for (const View& view : instruction.outputs) written[view.buffer] = place;
      if (is_check_of_gradient(instruction)) {
        checked[instruction.inputs[0].buffer] = place;
      } else if (is_of_backward_pass(instruction)) {
        // This op cannot fail, because the forward pass has already checked its indices.
        end_of_backward_pass = place;
      } else if (instruction.site != 0) {
        last_failure = place;
      }
      program_.has_early_updates |= is_update && place < end_of_backward_pass;
    }
    return at;
  }

  void tell_checks() {
    std::vector<std::string> updated;
    std::set<std::string> seen;
    for (Instruction& instruction : program_.instructions) {
      if (const Update* update = as_update(instruction);
          update != nullptr && seen.insert(update->subject).second)
        updated.push_back(update->subject);
      if (updated.empty() || !is_check_of_gradient(instruction)) continue;
      name_subject(instruction, text("{} {}, {}", after_early_updates, in_words(updated),
                                     static_cast<const CheckFinite&>(*instruction.op).subjects[0]));
    }
  }

  Program& program_;
  std::set<int> gradients_;  // The buffers that hold the gradients.
};

}  // namespace

// A program with collectives is left unchanged, because replicas must all update after their last collective.
void update_early(Program& program) {
  const auto is_collective = [](const Instruction& instruction) {
    return instruction.op->traits().is_collective;
  };
  if (std::ranges::none_of(program.instructions, is_collective)) EarlyUpdates(program).run();
}

}  // namespace tare
