#include "import/pattern.h"

#include <cmath>
#include <ranges>
#include <unordered_set>

namespace tare::onnx {
namespace {

using Replace = std::function<std::optional<Replacement>(const Match& match)>;

class Rewriter {
 public:
  Rewriter(const Program& program, Block& block) : program_(program), block_(block) {
    for (const Step& step : block.steps) {
      producers_[step.outputs[0]] = &step;
      for (const int slot : step.inputs) ++readers_[slot];
      for (const int slot : step.captured) ++readers_[slot];
    }
    for (const int slot : block.outputs) ++readers_[slot];
    producers_.erase(-1);
  }

  /// Scans the steps backwards, so that the largest expression is found first.
  void rewrite(const Pattern& pattern, const Replace& replace) {
    for (Step& root : block_.steps | std::views::reverse) {
      if (replaced_.contains(&root) || root.outputs[0] < 0) continue;
      for (Match& match : matches(pattern, root.outputs[0], {})) {
        std::ranges::sort(match.steps);
        const std::optional<Replacement> made = is_closed(match) ? replace(match) : std::nullopt;
        const auto is_inner = [&](const Step* step) {
          return std::ranges::count(made->inputs, step->outputs[0]) > 0;
        };
        if (!made || std::ranges::any_of(match.steps, is_inner)) continue;
        replaced_.insert(match.steps.begin(), match.steps.end() - 1);
        root = step_for(match, *made);
        break;
      }
    }
    std::vector<Step> kept;
    for (Step& step : block_.steps) {
      if (!replaced_.contains(&step)) kept.push_back(std::move(step));
    }
    block_.steps = std::move(kept);
  }

 private:
  /// Returns every way to extend `so_far` so that `pattern` matches the value in `slot`.
  std::vector<Match> matches(const Pattern& pattern, int slot, const Match& so_far) const {
    if (slot < 0) return {};
    if (const int known = so_far[pattern.name]; known >= 0)
      return known == slot ? std::vector{so_far} : std::vector<Match>();
    std::vector<Match> found;
    if (pattern.test) {
      if (pattern.test(program_, slot)) found.push_back(so_far);
    } else if (pattern.type.empty()) {
      for (const Pattern& part : pattern.parts)
        std::ranges::move(matches(part, slot, so_far), std::back_inserter(found));
    } else if (const auto step = producers_.find(slot);
               step != producers_.end() && step->second->is_plain(pattern.type)) {
      match_operands(pattern, *step->second, so_far, found);
    }
    for (Match& match : pattern.name.empty() ? std::span<Match>() : found)
      match.values.emplace_back(pattern.name, slot);
    return found;
  }

  void match_operands(const Pattern& pattern, const Step& step, Match start,
                      std::vector<Match>& found) const {
    if (std::ranges::count(start.steps, &step) == 0) start.steps.push_back(&step);
    const bool commutes = pattern.type == "Add" || pattern.type == "Mul" || pattern.type == "Max";
    if (commutes && step.inputs.size() != 2) return;
    for (std::size_t swap = 0; swap < (commutes && step.inputs[0] != step.inputs[1] ? 2 : 1); ++swap) {
      std::vector<Match> ways{start};
      for (std::size_t i = 0; i < pattern.parts.size(); ++i) {
        for (const Match& way : std::exchange(ways, {}))
          std::ranges::move(matches(pattern.parts[i], step.input(i ^ swap), way), std::back_inserter(ways));
      }
      std::ranges::move(ways, std::back_inserter(found));
    }
  }

  /// Returns whether the match's result is the only one of its values that is used outside the match.
  bool is_closed(const Match& match) const {
    const auto is_read_within = [&](int slot) {
      std::int64_t count = 0;
      for (const Step* step : match.steps) count += std::ranges::count(step->inputs, slot);
      return slot < 0 || !readers_.contains(slot) || readers_.at(slot) == count;
    };
    return std::ranges::all_of(match.steps, [&](const Step* step) {
      return std::ranges::all_of(std::span(step->outputs).subspan(step == match.steps.back() ? 1 : 0),
                                 is_read_within);
    });
  }

  static Step step_for(const Match& match, const Replacement& replacement) {
    const Step& root = *match.steps.back();
    Step step(root.node, nullptr);
    step.inputs = replacement.inputs;
    step.outputs = {root.outputs[0]};
    step.fused = replacement.run;
    for (const Step* part : replacement.may_decline ? match.steps : std::vector<const Step*>()) {
      step.parts.push_back(*part);
      step.captured.insert(step.captured.end(), part->inputs.begin(), part->inputs.end());
    }
    for (const Step& part : step.parts) std::erase(step.captured, part.outputs[0]);
    return step;
  }

  const Program& program_;
  Block& block_;
  std::unordered_map<int, const Step*> producers_;
  std::unordered_map<int, std::int64_t> readers_;
  std::unordered_set<const Step*> replaced_;
};

}  // namespace

Pattern::Pattern(double number)
    : test([number](const Program& program, int slot) {
        const std::vector<double> found = program.numbers_in(slot);
        if (found.size() != 1 || program.slots[slot].constant.rank() > 1) return false;
        return std::abs(found[0] - number) <=
               std::abs(number) * (size_of(program.slots[slot].constant.dtype()) == 2 ? 4e-3 : 1e-7);
      }) {}

Pattern Pattern::named(std::string_view given) const {
  Pattern copy = *this;
  copy.name = given;
  return copy;
}

Pattern any_value(std::string_view name) {
  return {name, [](const Program& /*program*/, int /*slot*/) { return true; }};
}

Pattern initializer(std::string_view name) {
  return {name,
          [](const Program& program, int slot) { return program.slots[slot].role != Slot::Role::computed; }};
}

Pattern static_value(std::string_view name) {
  return {name, [](const Program& program, int slot) { return program.slots[slot].is_static; }};
}

int Match::operator[](std::string_view name) const {
  const auto found = std::ranges::find(values, name, &std::pair<std::string_view, int>::first);
  return found != values.end() ? found->second : -1;
}

const Step* Match::step(std::string_view type) const {
  const auto found = std::ranges::find_if(steps, [&](const Step* step) { return step->is_plain(type); });
  return found != steps.end() ? *found : nullptr;
}

void rewrite(Program& program, const Pattern& pattern, const Replace& replace) {
  for_each_step(program.main.steps, [&](Step& step) {
    for (auto& [attribute, body] : step.bodies) Rewriter(program, body).rewrite(pattern, replace);
  });
  Rewriter(program, program.main).rewrite(pattern, replace);
}

}  // namespace tare::onnx
