// Translates reductions, indexing and the other ops that are not element-wise and have no weights.
#include <functional>

#include "dispatch/elementwise.h"
#include "export/translation.h"
#include "index/arange.h"
#include "index/op.h"
#include "reduce/cumsum.h"
#include "reduce/op.h"
#include "softmax/op.h"
#include "sort/op.h"

namespace tare::onnx {
namespace {

template <class TheOp, class Function>
auto of_each(const Translation& t, const Function& function) {
  return t.in_each(
      [&](const Instruction& at) { return std::invoke(function, static_cast<const TheOp&>(*at.op)); });
}

void translate(Translation& t, const Reduce& op) {
  constexpr std::array types = {"ReduceSum", "ReduceMean", "ReduceL2", "ReduceProd",
                                "ReduceMax", "ReduceMin",  "ArgMax",   "ArgMin"};
  const std::string type = types[static_cast<std::size_t>(op.kind)];
  const DType dtype = compute_type(t.dtype(t.in(0)));
  const Sizes from = t.shape(t.in(0)), to = t.shape(t.out());
  Integers axes;
  Sizes left, kept = from;
  for (int axis = 0; axis < std::ssize(from); ++axis) {
    op.map[axis] == AxisMap::reduced ? axes.push_back(axis) : left.push_back(from[axis]);
    if (op.map[axis] == AxisMap::reduced) kept[axis] = t.same(1);
  }
  const bool keeps = kept == to;
  const std::vector settings{attribute("keepdims", keeps)};
  if (op.kind >= Reduce::Kind::argmax) {
    const auto part = [&](std::int64_t Folded::* which) {
      return of_each<Reduce>(t, [&](const Reduce& each) { return each.folded.*which; });
    };
    const bool is_one = axes.size() == 1;
    const std::string x =
        is_one ? t.plain(t.in(0), dtype)
               : t.reshaped(t.plain(t.in(0), dtype), from,
                            {part(&Folded::outer), part(&Folded::extent), part(&Folded::inner)});
    const std::string y = t.graph.node(
        type, {x}, {attribute("axis", is_one ? axes[0] : 1), attribute("keepdims", is_one && keeps)});
    return t.set(t.reshaped(y,
                            !is_one ? Sizes{part(&Folded::outer), part(&Folded::inner)}
                            : keeps ? kept
                                    : left,
                            to));
  }
  const int rank = t.rank(t.in(0));
  if (t.is_channels_first(t.in(0)) && std::ssize(axes) == rank - 2 && axes[0] > 0 &&
      axes.back() < rank - 1) {  // Global pooling.
    for (std::int64_t& axis : axes) ++axis;
    return t.set(t.graph.node(type, {t.channels_first(t.in(0), rank, dtype), t.graph.list(axes)}, settings),
                 dtype, keeps);
  }
  const std::string x = t.plain(t.in(0), dtype);
  if (axes.empty()) return t.set(op.kind == Reduce::Kind::norm ? t.graph.node("Abs", {x}) : x, dtype);
  t.set(t.reshaped(t.graph.node(type, {x, t.graph.list(axes)}, settings), keeps ? kept : left, to), dtype);
}

void translate(Translation& t, const Cumsum& op) {
  const DType dtype = compute_type(t.dtype(t.in(0)));
  t.set(t.graph.node("CumSum", {t.plain(t.in(0), dtype), t.graph.number(op.axis, int64)}), dtype);
}

void translate(Translation& t, const Softmax& op) {
  if (op.result > Softmax::Result::log_probabilities) throw NoOnnxForm{std::string(op.name())};
  const DType dtype = compute_type(t.dtype(t.in(0)));
  const bool is_first = t.is_channels_first(t.in(0));
  const std::string x =
      is_first ? t.channels_first(t.in(0), t.rank(t.in(0)), dtype) : t.plain(t.in(0), dtype);
  t.set(t.graph.node(op.result == Softmax::Result::probabilities ? "Softmax" : "LogSoftmax", {x},
                     {attribute("axis", is_first ? 1 : -1)}),
        dtype, is_first);
}

Attribute indexed_axis(const IndexOp& op) {
  int axis = 0;
  while (op.of_table[axis] != AxisMap::mixed) ++axis;
  return attribute("axis", axis);
}

void translate(Translation& t, const Gather& op) {
  // An embedding table that Tare keeps in 16 bits is written as float32.
  const DType dtype = size_of(t.dtype(t.in(0))) == 2 ? float32 : t.dtype(t.in(0));
  t.set(t.graph.node(op.indexing.per_element ? "GatherElements" : "Gather",
                     {t.plain(t.in(0), dtype), t.plain(t.in(1))}, {indexed_axis(op)}),
        dtype);
}

void translate(Translation& t, const Scatter& op) {
  if (!op.indexing.per_element) throw NoOnnxForm{std::string(op.name())};
  const DType dtype = compute_type(t.dtype(t.in(0)));
  Names inputs{t.plain(t.in(0), dtype), t.plain(t.in(1)), t.plain(t.in(2), dtype)};
  const bool is_one_hot = op.name() == "one_hot";
  for (const int i : is_one_hot ? std::vector{1, 2} : std::vector<int>())
    inputs[i] = t.graph.node("Unsqueeze", {inputs[i], t.graph.list({-1})});
  t.set(t.graph.node("ScatterElements", inputs,
                     {is_one_hot ? attribute("axis", -1) : indexed_axis(op),
                      attribute("reduction", op.action == Scatter::Action::add ? "add" : "none")}),
        dtype);
}

void translate(Translation& t, const Argsort& op) {
  const std::string count = t.formulas.list({of_each<Argsort>(t, &Argsort::wanted)});
  t.set(t.graph.node("TopK", {t.plain(t.in(0), compute_type(t.dtype(t.in(0)))), count},
                     {attribute("largest", op.descending)}, 2)[1]);
}

void translate(Translation& t, const Arange& op) {
  const auto whole = [&](std::int64_t number) { return t.graph.number(number, int64); };
  const DType dtype = op.values.is_whole ? int64 : float64;
  std::string y =
      t.cast(t.graph.node("Range", {whole(0), t.formulas.scalar(t.shape(t.out())[0], int64), whole(1)}),
             int64, dtype);
  const std::vector<double> start = of_each<Arange>(t, [](const Arange& each) { return each.values.start; });
  const std::vector<double> step = of_each<Arange>(t, [](const Arange& each) { return each.values.step; });
  if (!is_fixed(step) || step[0] != 1) y = t.graph.node("Mul", {y, t.formulas.scalar(step, dtype)});
  if (!is_fixed(start) || start[0] != 0) y = t.graph.node("Add", {y, t.formulas.scalar(start, dtype)});
  t.set(y, dtype);
}

template <class... Ops>
bool translate_any_of(Translation& t) {
  const Op* op = t.instruction().op.get();
  return op != nullptr &&
         ((typeid(*op) == typeid(Ops) && (translate(t, static_cast<const Ops&>(*op)), true)) || ...);
}

}  // namespace

bool translate_op(Translation& t) {
  if (t.instruction().name != "random_uniform")
    return translate_any_of<Reduce, Cumsum, Softmax, Gather, Scatter, Argsort, Arange>(t);
  const DType dtype = compute_type(t.dtype(t.out()));
  t.set(t.graph.node("RandomUniformLike",
                     {t.graph.node("Expand", {t.graph.number(0, dtype), t.formulas.list(t.shape(t.out()))})}),
        dtype);
  return true;
}

}  // namespace tare::onnx
