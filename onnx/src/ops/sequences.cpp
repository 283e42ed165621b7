// Lists of tensors within a graph, which PyTorch writes for split(), chunk() and Python lists.
#include <tare/ops/assemble.h>
#include <tare/ops/view.h>

#include "base/fail.h"
#include "ops/functions.h"

namespace tare::onnx {
namespace {

const Values& items_of(const Call& call) {
  if (call.inputs[0].items == nullptr)
    fail<TypeError>("{}: got a tensor, expected a sequence", call.node.type);
  return *call.inputs[0].items;
}

/// Returns a validated position in the sequence. `spare` is 1 to allow the position after the last item.
std::int64_t position_in(const Call& call, std::size_t input, int spare) {
  const std::int64_t count = std::ssize(items_of(call)), given = call.whole_number(input);
  if (given < -count || given >= count + spare)
    fail<IndexError>("{}: position {} is out of range for a sequence of {}", call.node.type, given, count);
  return given < 0 ? given + count : given;
}

}  // namespace

Value sequence_of(Values items) {
  Value sequence;
  sequence.items = std::make_shared<const Values>(std::move(items));
  return sequence;
}

Values run_sequence_at(const Call& call) { return {items_of(call)[position_in(call, 1, 0)]}; }

Values run_sequence_insert(const Call& call) {
  Values items = items_of(call);
  items.insert(call.has(2) ? items.begin() + position_in(call, 2, 1) : items.end(), call.inputs[1]);
  return {sequence_of(std::move(items))};
}

Values run_sequence_length(const Call& call) { return {known_number(std::ssize(items_of(call)), int64)}; }

Values run_split_to_sequence(const Call& call) {
  const Value x = call[0];
  const int axis = x.axis(call.integer("axis", 0)), stored = x.stored_axis(axis);
  const std::int64_t extent = x.shape()[axis];
  const bool is_listed = call.has(1) && call.inputs[1].rank() > 0;
  const Integers sizes = call.has(1) ? call.integers(1) : Integers{1};
  Values parts;
  for (std::int64_t start = 0; is_listed ? parts.size() < sizes.size() : start < extent;) {
    const std::int64_t size = sizes[is_listed ? parts.size() : 0];
    if (size < (is_listed ? 0 : 1) || (is_listed && size > extent - start))
      fail<ShapeError>("SplitToSequence: a part of {} does not fit an axis of {}", size, extent);
    const bool drops_axis = !call.has(1) && !call.flag("keepdims", true);
    const std::int64_t stop = start + std::min(size, extent - start);
    parts.push_back(drops_axis ? x.without(select(x.stored(), stored, start), {axis})
                               : x.with(slice(x.stored(), stored, {start, stop})));
    start = stop;
  }
  return {sequence_of(std::move(parts))};
}

Values run_concat_from_sequence(const Call& call) {
  Tensors parts;
  for (const Value& item : items_of(call)) parts.push_back(on_device(item, call.device).plain());
  const int axis = static_cast<int>(std::clamp<std::int64_t>(call.integer("axis"), -99, 99));
  return {call.flag("new_axis") ? stack(parts, axis) : concat(parts, axis)};
}

}  // namespace tare::onnx
