// Reductions and other ops along given axes. Where possible they work on the stored tensor, without a
// transpose.
#include <tare/ops/assemble.h>
#include <tare/ops/index.h>
#include <tare/ops/softmax.h>
#include <tare/ops/sort.h>
#include <tare/ops/view.h>

#include "base/fail.h"
#include "ops/functions.h"
#include "sequence/padding.h"

namespace tare::onnx {
namespace {

Value reduced(const Value& x, const std::vector<int>& axes, bool keepdims, Reduction reduction) {
  std::vector<int> stored;
  for (const int axis : axes) stored.push_back(x.stored_axis(axis));
  const Tensor y = reduction(x.stored(), stored, {keepdims}).to(x.dtype());
  return keepdims ? x.with(y) : x.without(y, axes);
}

}  // namespace

Values run_reduce(const Call& call, Reduction reduction) {
  Value x = call[0];
  std::vector<int> axes;
  for (const std::int64_t axis : call.list("axes", 1).value_or(Integers())) axes.push_back(x.axis(axis));
  if (axes.empty() && !call.flag("noop_with_empty_axes")) axes = plain_order(x.rank());
  // ONNX defines the max and min of an empty tensor as the type's extreme value, but Tare's functions do not.
  const bool is_max = call.node.type == "ReduceMax";
  if (x.stored().elements() == 0 && (is_max || call.node.type == "ReduceMin")) {
    std::vector<Margin> margins(x.rank());
    for (const int axis : axes) margins[x.stored_axis(axis)].after = 1;
    x = x.with(pad(x.stored(), margins, is_max ? lowest_of(x.dtype()) : highest_of(x.dtype())));
  }
  return {reduced(x, axes, call.flag("keepdims", true), reduction)};
}

Values run_global_pool(const Call& call, Reduction reduction) {
  std::vector<int> axes = plain_order(call.inputs[0].rank());
  std::erase_if(axes, [](int axis) { return axis < 2; });
  return {reduced(call[0], axes, true, reduction)};
}

Values run_arg(const Call& call, Reduction position_of) {
  const Value x = call[0];
  const int axis = x.axis(call.integer("axis", 0)), stored = x.stored_axis(axis);
  const bool keepdims = call.flag("keepdims", true);
  const Tensor y = call.flag("select_last_index")
                       ? x.shape()[axis] - 1 - position_of(flip(x.stored(), stored), stored, {keepdims})
                       : position_of(x.stored(), stored, {keepdims});
  return {keepdims ? x.with(y) : x.without(y, {axis})};
}

Values run_softmax(const Call& call, Tensor (*function)(const Tensor& x, int axis)) {
  const Value x = call[0];
  const int axis = x.axis(call.integer("axis", call.opset < 13 ? 1 : -1));
  if (call.opset < 13 && axis < x.rank() - 1)  // Older opsets flatten all the axes from `axis` onwards.
    return {reshape(function(as_matrix(x, axis).plain(), -1), x.shape())};
  const Order order = x.order_ending_in(axis);
  return {{function(x.in_order(order), -1), order}};
}

Values run_cumsum(const Call& call) {
  const Value x = call[0];
  const int axis = x.stored_axis(call.whole_number(1));
  const auto turned = [&](const Tensor& y) { return call.flag("reverse") ? flip(y, axis) : y; };
  Tensor terms = turned(x.stored());
  if (call.flag("exclusive")) {
    std::vector<Margin> margins(x.rank());
    margins[axis].before = 1;
    terms = slice(pad(terms, margins), axis, {.stop = -1});
  }
  return {x.with(turned(cumsum(terms, axis)).to(x.dtype()))};
}

Values run_top_k(const Call& call) {
  const Value x = call[0];
  const int axis = x.stored_axis(call.integer("axis", -1));
  // -1 - x reverses the order of integers without overflow.
  const Tensor keys = call.flag("largest", true) ? x.stored()
                      : is_floating(x.dtype())   ? -x.stored()
                                                 : -1 - x.stored().to(int64);
  const Tensor positions = topk(keys, call.whole_number(1), axis).indices;
  return {x.with(take_along_axis(x.stored(), positions, axis)), x.with(positions)};
}

Values run_likelihood_loss(const Call& call) {
  const Order order = channels_last_order(call.inputs[0].rank());
  const Tensor scores = call[0].in_order(order), given = call.plain(1);
  const Tensor logs = call.node.type == "SoftmaxCrossEntropyLoss" ? log_softmax(scores) : scores;
  const Tensor counts =
      call.node.find("ignore_index") != nullptr ? given != call.integer("ignore_index") : given == given;
  const Tensor labels = where(counts, given, 0);
  const Tensor weights =
      call.has(2) ? where(counts, take(call.plain(2), labels), 0) : counts.to(logs.dtype());
  const Tensor losses =
      where(counts, -squeeze(take_along_axis(logs, expand_dims(labels, -1), -1), -1) * weights, 0);
  const std::string reduction = call.word("reduction", "mean");
  return {reduction == "none"  ? losses
          : reduction == "sum" ? sum(losses)
                               : sum(losses) / sum(weights),
          {logs, order}};
}

}  // namespace tare::onnx
