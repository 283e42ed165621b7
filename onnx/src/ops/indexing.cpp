// Ops that read or write at positions that a tensor gives.
#include <tare/ops/assemble.h>
#include <tare/ops/index.h>
#include <tare/ops/select.h>
#include <tare/ops/view.h>

#include "base/fail.h"
#include "ops/functions.h"
#include "sequence/padding.h"
#include "tensor/tracer.h"

namespace tare::onnx {
namespace {

Tensor counting_along(const Shape& shape, int axis, Device device) {
  return leading(arange(shape[axis], {.device = device}), shape.rank() - axis);
}

/// Converts coordinates to row-major positions within `extents`. Every coordinate but the first is checked
/// here. The caller's take() or scatter() checks the first, because it may index the samples of a split
/// batch.
Tensor flat_positions(const Tensors& coordinates, const Shape& extents) {
  Tensor flat = coordinates[0].to(int64);
  for (int axis = 1; axis < extents.rank(); ++axis)
    flat = flat * extents[axis] + take(arange(extents[axis], {.device = flat.device()}), coordinates[axis]);
  return flat;
}

/// For GatherND and ScatterND: returns the data reshaped to rows, and the row that each index tuple selects.
/// The first `shared` axes of the data and the indices are batch axes.
std::pair<Tensor, Tensor> rows_and_positions(const Call& call, std::int64_t shared) {
  const Tensor x = call.plain(0), indices = call.plain(1);
  if (shared < 0 || shared >= indices.rank() || indices.shape()[-1] < 1 ||
      indices.shape()[-1] > x.rank() - shared)
    fail<ShapeError>("{}: indices of {} do not fit a tensor of {}", call.node.type, indices.shape(),
                     x.shape());
  Tensors coordinates;
  for (int axis = 0; axis < shared; ++axis)
    coordinates.push_back(counting_along(indices.shape().slice(0, indices.rank() - 1), axis, call.device));
  for (std::int64_t i = 0; i < indices.shape()[-1]; ++i) coordinates.push_back(select(indices, -1, i));
  const int depth = static_cast<int>(coordinates.size());
  const Shape extents = x.shape().slice(0, depth);
  return {reshape(x, join({extents.elements()}, x.shape().slice(depth, x.rank()))),
          flat_positions(coordinates, extents)};
}

auto scatter_of(const Call& call) { return call.word("reduction") == "add" ? scatter_add : scatter; }

/// Stops tracing, because later ops may ask for the size of a selection, which a trace does not know.
void expect_selection() { stop_tracing("runs an ONNX op whose result's size depends on values"); }

}  // namespace

Values run_gather(const Call& call) {
  const Value x = call[0];
  const Value& indices = call.inputs[1];
  const int axis = x.axis(call.integer("axis", 0));
  if (indices.is_known() && indices.rank() == 0)
    return {x.without(select(x.stored(), x.stored_axis(axis), call.whole_number(1)), {axis})};
  if (indices.rank() == 1) return {x.with(take(x.stored(), call.plain(1), x.stored_axis(axis)))};
  return {take(x.plain(), call.plain(1), axis)};
}

Values run_gather_elements(const Call& call) {
  Tensor x = call.plain(0);
  const Tensor indices = call.plain(1);
  const int axis = call.inputs[0].axis(call.integer("axis", 0));
  for (int other = 0; other < std::min(x.rank(), indices.rank()); ++other) {
    if (other != axis && indices.shape()[other] < x.shape()[other])
      x = slice(x, other, {.stop = indices.shape()[other]});
  }
  return {take_along_axis(x, indices, axis)};
}

Values run_gather_nd(const Call& call) {
  const auto [rows, positions] = rows_and_positions(call, call.integer("batch_dims", 0));
  return {take(rows, positions)};
}

Values run_scatter_elements(const Call& call) {
  const Tensor x = call.plain(0), indices = call.plain(1), values = call.plain(2);
  const int axis = call.inputs[0].axis(call.integer("axis", 0));
  if (indices.rank() != x.rank() || indices.shape() != values.shape())
    fail<ShapeError>("ScatterElements: got indices of {} and updates of {} for {}", indices.shape(),
                     values.shape(), x.shape());
  Shape whole = x.shape();
  whole[axis] = indices.shape()[axis];
  if (whole == indices.shape()) return {scatter_of(call)(x, indices, values, axis)};
  Tensors coordinates;
  for (int each = 0; each < x.rank(); ++each)
    coordinates.push_back(each == axis ? indices : counting_along(indices.shape(), each, call.device));
  return {reshape(
      scatter_of(call)(flatten(x), flatten(flat_positions(coordinates, x.shape())), flatten(values), 0),
      x.shape())};
}

Values run_scatter_nd(const Call& call) {
  const auto [rows, positions] = rows_and_positions(call, 0);
  Shape updates = rows.shape();
  updates[0] = positions.elements();
  const Tensor written =
      scatter_of(call)(rows, leading(flatten(positions), rows.rank()), reshape(call.plain(2), updates), 0);
  return {reshape(written, call.inputs[0].shape())};
}

Values run_one_hot(const Call& call) {
  const auto depth = call.whole_number(1);
  const Tensor labels = expand_dims(call.plain(0).to(int64), -1), choices = flatten(call.plain(2));
  // A label that is out of range gives a row of "off" values.
  const Value marks =
      where(where(labels < 0, labels + depth, labels) == arange(depth, {.device = call.device}), choices[1],
            choices[0]);
  Order permutation = plain_order(marks.rank() - 1);
  permutation.insert(permutation.begin() + marks.axis(call.integer("axis", -1)), marks.rank() - 1);
  return {marks.transposed(permutation)};
}

Tensor reversed_sequences(const Tensor& x, const Tensor& lengths) {
  if (!lengths.defined()) return flip(x, 1);
  const Tensor steps = arange(x.shape()[1], {.device = x.device()}), ends = expand_dims(lengths.to(int64), 1);
  return take_along_axis(x, leading(where(steps < ends, ends - 1 - steps, steps), x.rank()), 1);
}

Values run_reverse_sequence(const Call& call) {
  const Value x = call[0];
  const int batch = x.axis(call.integer("batch_axis", 1)), time = x.axis(call.integer("time_axis", 0));
  if (batch == time) fail<ValueError>("ReverseSequence: the batch and the time are both axis {}", batch);
  Order order = plain_order(x.rank());
  std::tie(order[0], order[1]) = std::pair(batch, time);
  return {{reversed_sequences(x.in_order(order), call.plain(1)), order}};
}

Values run_compress(const Call& call) {
  expect_selection();
  const Tensor positions = flatten(nonzero(call.plain(1)));
  if (call.node.find("axis") == nullptr) return {take(flatten(call.plain(0)), positions)};
  return {take(call.plain(0), positions, call.inputs[0].axis(call.integer("axis")))};
}

Values run_non_zero(const Call& call) {
  expect_selection();
  return {{nonzero(call.plain(0)), {1, 0}}};
}

}  // namespace tare::onnx
