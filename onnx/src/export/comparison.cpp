#include "export/comparison.h"

#include "base/fail.h"
#include "dispatch/elementwise.h"
#include "export/sizes.h"
#include "index/op.h"
#include "reduce/op.h"

namespace tare::onnx {
namespace {

/// Returns, as text, the settings that must be the same at every size because ONNX stores them as attributes.
std::string fixed_settings(const Instruction& instruction) {
  if (instruction.op == nullptr)
    return instruction.name == "transpose"
               ? to_string(Integers(instruction.numbers.begin(), instruction.numbers.end()))
               : "";
  struct Text final : Attributes {
    void receive(std::string_view name, const Value& value) override {
      static const std::set<std::string_view> settings{"adds",    "axis",     "causal", "descending",
                                                       "epsilon", "function", "groups"};
      const auto append = [&]<class T>(const T& given) {
        if constexpr (!std::is_same_v<T, std::span<const std::int64_t>>) all += text("{} ", given);
      };
      if (settings.contains(name)) std::visit(append, value);
    }
    std::string all = "op ";
  } settings;
  instruction.op->attributes(settings);
  const auto* reduce = dynamic_cast<const Reduce*>(instruction.op.get());
  const auto* index = dynamic_cast<const IndexOp*>(instruction.op.get());
  for (int axis = 0; axis < Shape::max_rank && (reduce != nullptr || index != nullptr); ++axis)
    settings.all += text("{} ", (reduce != nullptr ? reduce->map : index->of_table)[axis]);
  return settings.all;
}

/// Returns the sorted names of the instructions, except those that only move, copy or fill elements.
std::vector<std::string_view> computing_ops(const Recording& recording) {
  std::vector<std::string_view> names;
  for (const Instruction& each : recording.instructions) {
    const auto* elementwise = dynamic_cast<const Elementwise*>(each.op.get());
    const bool is_view = each.name == "reshape" || each.name == "transpose" || each.name == "broadcast_to";
    if (!is_view && (elementwise == nullptr || elementwise->function != "Identity"))
      names.push_back(each.name);
  }
  // A view is recorded when it is first read, so an extra copy can change the order.
  std::ranges::sort(names);
  return names;
}

/// Returns the first instruction at which two recordings differ in more than their numbers, if there is one.
std::optional<std::size_t> first_difference(const Recording& a, const Recording& b) {
  const auto is_like = [&](int value) {
    if (value < 0) return true;
    const RecordedValue &x = a.values[value], &y = b.values[value];
    return x.dtype == y.dtype && x.shape.rank() == y.shape.rank() &&
           x.constant.defined() == y.constant.defined();
  };
  const auto kind = [](const Instruction& each) {
    const auto* op = dynamic_cast<const Elementwise*>(each.op.get());
    const auto has = [&](int i) { return op != nullptr && op->constants[i].has_value(); };
    return std::tuple(each.name, fixed_settings(each), each.inputs, each.outputs, each.numbers.size(), has(0),
                      has(1), has(2));
  };
  const auto [x, y] =
      std::ranges::mismatch(a.instructions, b.instructions, [&](const Instruction& p, const Instruction& q) {
        return kind(p) == kind(q) && std::ranges::all_of(p.inputs, is_like) &&
               std::ranges::all_of(p.outputs, is_like);
      });
  const bool is_same = x == a.instructions.end() && y == b.instructions.end() && a.outputs == b.outputs &&
                       a.output_names == b.output_names;
  return is_same ? std::nullopt : std::optional<std::size_t>(x - a.instructions.begin());
}

/// Returns whether `small` has more axes of size 0 or 1 than `large` has.
bool has_single_entries(const Recording& small, const Recording& large) {
  const auto count = [](const Recording& recording) {
    std::int64_t all = 0;
    for (const RecordedValue& value : recording.values)
      all += std::ranges::count_if(value.shape, [](std::int64_t size) { return size <= 1; });
    return all;
  };
  return count(small) > count(large);
}

}  // namespace

bool does_the_same(const Recording& other, const Recording& usual) {
  const std::optional<std::size_t> place = first_difference(other, usual);
  if (!place) return true;
  if (has_single_entries(other, usual) && computing_ops(other) == computing_ops(usual)) return false;
  const Label layer = *place < usual.instructions.size() ? usual.instructions[*place].layer : nullptr;
  throw DependsOnSize{text(
      "it runs different ops at different sizes, perhaps because of a branch or a loop over time steps{}",
      layer != nullptr ? ", in " + *layer : "")};
}

}  // namespace tare::onnx
