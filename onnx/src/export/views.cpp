// Translates the instructions that rearrange elements without computing on them.
#include "export/translation.h"

namespace tare::onnx {
namespace {

/// Helps an op along one axis to work directly on a channels-first value, which avoids two transposes.
struct AlongAxis {
  AlongAxis(Translation& t, int axis) : t(t), is_first(t.is_channels_first(t.in(0))), axis(axis) {
    if (is_first && axis > 0) this->axis = axis == t.rank(t.in(0)) - 1 ? 1 : axis + 1;
  }
  std::string input(std::size_t i) const {
    return is_first ? t.channels_first(t.in(i), t.rank(t.in(i)), t.dtype(t.out()))
                    : t.plain(t.in(i), t.dtype(t.out()));
  }
  void set(const std::string& name) const { t.set(name, {}, is_first); }

  Translation& t;
  bool is_first;
  int axis;
};

std::string sliced(Translation& t, const std::string& x, int axis, const Size& start, const Size& end,
                   std::int64_t step = 1) {
  return t.graph.node("Slice", {x, t.formulas.list({start}), t.formulas.list({end}), t.graph.list({axis}),
                                t.graph.list({step})});
}

void translate_slice(Translation& t) {
  const AlongAxis along(t, static_cast<int>(t.setting(0)));
  along.set(sliced(t, along.input(0), along.axis, t.number(1), t.number(2), Translation::fixed(t.number(3))));
}

void translate_select(Translation& t) {
  const int axis = static_cast<int>(t.setting(0));
  // If the position is always the same distance from the end, write it as a negative index.
  Size position = t.number(1), from_end = position;
  std::ranges::transform(position, t.shape(t.in(0))[axis], from_end.begin(), std::minus());
  if (!is_fixed(position) && is_fixed(from_end)) position = from_end;
  t.set(t.graph.node("Gather", {t.plain(t.in(0)), t.formulas.scalar(position, int64)},
                     {attribute("axis", axis)}));
}

void translate_assign(Translation& t) {
  if (t.setting(3) != 1) throw NoOnnxForm{"a write to a slice that has a step"};
  const int axis = static_cast<int>(t.setting(0));
  const std::string whole = t.plain(t.in(0));
  const std::string part = t.rank(t.in(1)) < t.rank(t.in(0))
                               ? t.graph.node("Unsqueeze", {t.plain(t.in(1)), t.graph.list({axis})})
                               : t.plain(t.in(1));
  t.set(t.graph.node("Concat",
                     {sliced(t, whole, axis, t.same(0), t.number(1)), part,
                      sliced(t, whole, axis, t.number(2), t.same(INT64_MAX))},
                     {attribute("axis", axis)}));
}

void translate_transpose(Translation& t) {
  const std::vector<double>& numbers = t.instruction().numbers;
  Integers axes(numbers.begin(), numbers.end()), last;
  const int rank = t.rank(t.in(0));
  for (int axis = 0; axis < rank; ++axis) last.push_back(axis == 0 ? 0 : axis == rank - 1 ? 1 : axis + 1);
  // An imported model moves the channels to the end and back. Track that layout instead of adding a
  // Transpose.
  if (rank > 3 && axes == last && !t.is_channels_first(t.in(0))) return t.set(t.plain(t.in(0)), {}, true);
  if (t.is_channels_first(t.in(0)))
    std::ranges::transform(axes, axes.begin(), [&](std::int64_t axis) { return last[axis]; });
  const std::string x = t.is_channels_first(t.in(0)) ? t.channels_first(t.in(0), rank) : t.plain(t.in(0));
  t.set(std::ranges::is_sorted(axes) ? x : t.graph.node("Transpose", {x}, {attribute("perm", axes)}));
}

void translate_reshape(Translation& t) {
  Sizes from = t.shape(t.in(0)), to = t.shape(t.out());
  if (!t.is_channels_first(t.in(0)) || to.size() < 3 || to[0] != from[0] || to.back() != from.back())
    return t.set(t.reshaped(t.plain(t.in(0)), from, to));
  for (Sizes* sizes : {&from, &to}) std::rotate(sizes->begin() + 1, sizes->end() - 1, sizes->end());
  t.set(t.reshaped(t.channels_first(t.in(0), t.rank(t.in(0))), from, to), {}, true);
}

void translate_broadcast(Translation& t) {
  const Sizes from = t.shape(t.in(0));
  Sizes to = t.shape(t.out());
  if (from == to) return t.set(t.plain(t.in(0)));
  for (std::size_t i = 1; i <= from.size(); ++i) {
    if (*(to.end() - i) == *(from.end() - i)) *(to.end() - i) = t.same(1);
  }
  t.set(t.graph.node("Expand", {t.plain(t.in(0)), t.formulas.list(to)}));
}

void translate_concat(Translation& t) {
  const AlongAxis along(t, static_cast<int>(t.setting(0)));
  Names parts;
  for (std::size_t i = 0; i < t.instruction().inputs.size(); ++i) parts.push_back(along.input(i));
  along.set(t.graph.node("Concat", parts, {attribute("axis", along.axis)}));
}

void translate_pad(Translation& t) {
  const int rank = t.rank(t.in(0));
  Sizes pads(2 * rank);
  for (int axis = 0; axis < rank; ++axis) {
    for (const int end : {0, 1}) pads[end * rank + AlongAxis(t, axis).axis] = t.number(1 + 2 * axis + end);
  }
  const AlongAxis along(t, 0);
  const DType dtype = t.dtype(t.out());
  const double value = is_floating(dtype) ? t.setting(0) : std::clamp(t.setting(0), -0x1p63, 0x1p63 - 1024);
  along.set(t.graph.node("Pad", {along.input(0), t.formulas.list(pads), t.graph.number(value, dtype)}));
}

}  // namespace

bool translate_view(Translation& t) {
  static const std::map<std::string_view, void (*)(Translation&)> table{
      {"assign", translate_assign},
      {"broadcast_to", translate_broadcast},
      {"concat", translate_concat},
      {"empty",
       [](Translation& t) {
         t.set(t.graph.node("Expand",
                            {t.graph.number(false, t.dtype(t.out())), t.formulas.list(t.shape(t.out()))}));
       }},
      {"pad", translate_pad},
      {"reshape", translate_reshape},
      {"select", translate_select},
      {"slice", translate_slice},
      {"transpose", translate_transpose}};
  const auto found = t.instruction().op == nullptr ? table.find(t.instruction().name) : table.end();
  if (found != table.end()) found->second(t);
  return found != table.end();
}

}  // namespace tare::onnx
