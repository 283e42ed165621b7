// Ops that move elements without computing on them.
#include <tare/ops/assemble.h>
#include <tare/ops/index.h>
#include <tare/ops/view.h>

#include "base/fail.h"
#include "ops/functions.h"
#include "replica/samples.h"
#include "replica/whole_batch.h"
#include "tensor/axes.h"

namespace tare::onnx {
namespace {

/// Larger than any real size. Bounds are clamped to it, since exporters write INT64_MAX, which would
/// overflow.
constexpr std::int64_t far = std::int64_t{1} << 40;

Integers required_list(const Call& call, std::string_view attribute, std::size_t input) {
  const std::optional<Integers> list = call.list(attribute, input);
  if (!list) fail<ValueError>("{}: its {} are missing", call.node.type, attribute);
  return *list;
}

Integers first_axes(std::size_t count) {
  const Order axes = plain_order(static_cast<int>(count));
  return {axes.begin(), axes.end()};
}

/// For Pad's edge, wrap and reflect modes: returns the input position that each output position copies.
Tensor padded_positions(std::string_view mode, std::int64_t extent, Margin margin, Device device) {
  const Tensor places = arange(-margin.before, extent + margin.after, 1, {.device = device});
  if (mode == "edge" || extent == 1) return clip(places, 0, extent - 1);
  if (mode == "wrap") return remainder(places, extent);
  return extent - 1 - abs(remainder(places, 2 * (extent - 1)) - (extent - 1));
}

/// If `y` was broadcast to the size of a split batch, marks that axis as the sample axis, as zeros() does.
Tensor noting_samples(const Tensor& y) {
  WholeBatch* whole = active_comparison();
  const AxisPlace samples = whole != nullptr ? whole->find_samples(y.shape()) : AxisPlace();
  return samples && !labels_of(y).samples ? with_samples(y.clone(), samples, Split::active()->shard()) : y;
}

std::int64_t block_size(const Call& call) {
  const std::int64_t size = call.integer("blocksize");
  if (call.inputs[0].rank() != 4 || size < 1 || size > 1 << 16)
    fail<ShapeError>("{}: got {} and a blocksize of {}, expected four axes", call.node.type,
                     call.inputs[0].shape(), size);
  return size;
}

}  // namespace

Values run_constant(const Call& call) {
  const auto& attributes = call.node.attributes;
  if (call.node.type == "ConstantOfShape") {
    Value element = [&] {
      const OnHost on_host;
      return attributes.empty() ? zeros({}) : reshape(attributes[0].stored->read(), {});
    }();
    element.kind = Value::Kind::constant;
    return {noting_samples(broadcast_to(on_device(element, call.device).stored(), call.integers(0)))};
  }
  if (attributes.size() != 1) fail<ValueError>("Constant: got {} values, expected one", attributes.size());
  const Attribute& value = attributes[0];
  if (value.stored != nullptr) return {value.stored->read()};
  const bool is_real = value.type == Attribute::real || value.type == Attribute::reals;
  const Tensor list = is_real ? Tensor::from(value.real_list).to(float32) : Tensor::from(value.integer_list);
  return {value.type < Attribute::reals ? reshape(list, {}) : list};
}

Values run_shape(const Call& call) {
  if (std::ranges::any_of(labels_of(call.inputs[0].stored()).padded, &PaddedAxis::is_count))
    fail<ValueError>(
        "{}: the size of a selection, such as the result of NonZero, is not known on a replica; run the "
        "model on one device",
        call.node.type);
  const Shape shape = call.inputs[0].shape();
  if (call.node.type == "Size") return {Tensor::from({shape.elements()}, {})};
  const auto bound = [&](std::int64_t axis) {
    return std::clamp<std::int64_t>(axis < 0 ? axis + shape.rank() : axis, 0, shape.rank());
  };
  const std::int64_t start = bound(call.integer("start", 0)),
                     end = std::max(start, bound(call.integer("end", far)));
  return {Tensor::from(std::span(shape.begin() + start, shape.begin() + end))};
}

Values run_reshape(const Call& call) {
  const Value x = call[0];
  const Shape from = x.shape();
  Shape to = call.integers(1);
  for (int axis = 0; axis < to.rank() && !call.flag("allowzero"); ++axis)
    to[axis] = to[axis] == 0 ? from[axis] : to[axis];
  if (const std::int64_t known = -to.elements();
      std::ranges::count(to, -1) == 1 && known > 0 && from.elements() % known == 0)
    to[static_cast<int>(std::ranges::find(to, -1) - to.begin())] = from.elements() / known;
  return {x.reshaped(to)};
}

Value as_matrix(const Value& x, int axis) {
  const Shape shape = x.shape();
  return x.reshaped({shape.slice(0, axis).elements(), shape.slice(axis, shape.rank()).elements()});
}

Values run_flatten(const Call& call) {
  const Value x = call[0];
  const std::int64_t axis = call.integer("axis", 1);
  return {as_matrix(x, axis == x.rank() ? x.rank() : x.axis(axis))};
}

Values run_squeeze(const Call& call) {
  Value x = call[0];
  std::vector<int> axes;
  std::optional<Integers> given = call.list("axes", 1);
  if (given && given->empty()) given.reset();
  for (const std::int64_t axis : given.value_or(first_axes(x.rank()))) {
    if (given || x.shape()[x.axis(axis)] == 1) axes.push_back(x.axis(axis));
  }
  std::ranges::sort(axes, std::greater());
  for (const int axis : axes) x = x.without(squeeze(x.stored(), x.stored_axis(axis)), {axis});
  return {x};
}

Values run_unsqueeze(const Call& call) {
  Value x = call[0];
  Integers axes = required_list(call, "axes", 1);
  const std::int64_t rank = x.rank() + std::ssize(axes);
  for (std::int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  std::ranges::sort(axes);
  for (const std::int64_t axis : axes) {
    if (axis < 0 || axis > x.rank())
      fail<ShapeError>("Unsqueeze: axis {} is out of range for {} axes", axis, rank);
    x = x.expanded(static_cast<int>(axis));
  }
  return {x};
}

Values run_transpose(const Call& call) {
  const Value x = call[0];
  Integers reversed = first_axes(x.rank());
  std::ranges::reverse(reversed);
  Order permutation;
  for (const std::int64_t axis : call.integers("perm", reversed)) permutation.push_back(x.axis(axis));
  return {x.transposed(permutation)};
}

Values run_expand(const Call& call) {
  const Shape wanted = call.integers(1);
  const Value x = call[0].expanded_to(wanted.rank());
  Shape stored = x.stored().shape();
  for (int axis = -wanted.rank(); axis < 0; ++axis) {
    if (wanted[axis] != 1) stored[x.stored_axis(axis)] = wanted[axis];
  }
  return {x.with(noting_samples(broadcast_to(x.stored(), stored)))};
}

Values run_concat(const Call& call) {
  const Value& model = *std::ranges::min_element(call.inputs, {}, &Value::is_known);
  Tensors parts;
  for (std::size_t i = 0; i < call.inputs.size(); ++i)
    parts.push_back(call.inputs[i].rank() == model.rank() ? call[i].in_order(model.order()) : call.plain(i));
  return {model.with(concat(parts, model.stored_axis(call.integer("axis"))))};
}

Values run_split(const Call& call) {
  const Value x = call[0];
  const int axis = x.stored_axis(call.integer("axis", 0));
  const std::int64_t extent = x.stored().shape()[axis],
                     count = call.integer("num_outputs", std::ssize(call.node.outputs));
  if (count < std::ssize(call.node.outputs) || count > 1 << 20)
    fail<ValueError>("Split: got num_outputs = {} for {} outputs", count, call.node.outputs.size());
  const std::optional<Integers> sizes = call.list("split", 1);
  Integers positions;
  for (std::int64_t end = 0;
       const std::int64_t size : sizes.value_or(Integers(count, (extent + count - 1) / count)))
    positions.push_back(end += std::clamp<std::int64_t>(size, 0, far));
  if (std::ssize(positions) != count || (sizes && positions.back() != extent))
    fail<ShapeError>("Split: its sizes do not divide an axis of {} into {} parts", extent, count);
  positions.pop_back();
  Values parts;
  for (const Tensor& part : split(x.stored(), positions, axis)) parts.push_back(x.with(part));
  return parts;
}

Values run_slice(const Call& call) {
  const Integers starts = required_list(call, "starts", 1), ends = required_list(call, "ends", 2);
  const Integers axes = call.list("axes", 3).value_or(first_axes(starts.size()));
  const Integers steps = call.has(4) ? call.integers(4) : Integers(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size())
    fail<ShapeError>("Slice: its starts, ends, axes and steps must have the same length");
  Value x = call[0];
  const auto near = [](std::int64_t number) { return std::clamp(number, -far, far); };
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const int axis = x.stored_axis(axes[i]);
    const std::int64_t extent = x.stored().shape()[axis];
    // Exporters write the largest integer for an open end, whichever way the slice runs.
    const bool is_open = steps[i] > 0 ? ends[i] >= INT32_MAX : ends[i] <= -INT32_MAX || ends[i] >= INT32_MAX;
    // Keras writes such a full slice for the batch axis.
    if (is_open && starts[i] == 0 && steps[i] == 1) continue;
    const Slice range{steps[i] > 0 ? near(starts[i]) : std::max(near(starts[i]), -extent),
                      is_open ? std::nullopt : std::optional(near(ends[i])), near(steps[i])};
    x = x.with(slice(x.stored(), axis, range));
  }
  return {x};
}

Values run_pad(const Call& call) {
  const Value x = call[0];
  const Integers pads = required_list(call, "pads", 1),
                 axes = call.has(3) ? call.integers(3) : first_axes(x.rank());
  if (pads.size() != 2 * axes.size())
    fail<ShapeError>("Pad: got {} pads for {} axes, expected two for each", pads.size(), axes.size());
  const std::string mode = call.word("mode", "constant");
  Tensor y = x.stored();
  const bool has_value = call.has(2) && call.inputs[2].stored().elements() > 0;
  std::vector<Margin> margins(x.rank()), crops(x.rank());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t before = pads[i], after = pads[i + axes.size()];
    margins[x.stored_axis(axes[i])] = {std::clamp<std::int64_t>(before, 0, far),
                                       std::clamp<std::int64_t>(after, 0, far)};
    crops[x.stored_axis(axes[i])] = {-std::clamp<std::int64_t>(before, -far, 0),
                                     -std::clamp<std::int64_t>(after, -far, 0)};
  }
  if (mode == "constant") y = pad(y, margins, has_value ? call.number(2) : call.real("value", 0));
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (crops[axis].before > 0) y = slice(y, axis, {.start = crops[axis].before});
    if (crops[axis].after > 0) y = slice(y, axis, {.stop = -crops[axis].after});
    if (mode != "constant" && margins[axis].before + margins[axis].after > 0)
      y = take(y, padded_positions(mode, y.shape()[axis], margins[axis], call.device), axis);
  }
  return {x.with(y)};
}

Values run_tile(const Call& call) {
  const Value x = call[0];
  const Shape given = call.integers(1);
  if (given.rank() != x.rank())
    fail<ShapeError>("Tile: got the repeats {} for {}, expected one for each axis", given, x.shape());
  Shape counts;
  for (const int axis : x.order()) counts.push_back(given[axis]);
  TensorSpec::dense({counts.elements(), x.stored().elements()}, x.dtype());  // Refuses an enormous result.
  return {x.with(noting_samples(tile(x.stored(), counts)))};
}

Values run_depth_to_space(const Call& call) {
  const std::int64_t b = block_size(call);
  const Tensor x = call[0].in_order(channels_last_order(4));
  const Shape& s = x.shape();
  const std::int64_t depth = s[3] / (b * b);
  const Tensor blocks = call.word("mode") == "CRD"
                            ? transpose(reshape(x, {s[0], s[1], s[2], depth, b, b}), {0, 1, 4, 2, 5, 3})
                            : transpose(reshape(x, {s[0], s[1], s[2], b, b, depth}), {0, 1, 3, 2, 4, 5});
  return {{reshape(blocks, {s[0], s[1] * b, s[2] * b, depth}), channels_last_order(4)}};
}

Values run_space_to_depth(const Call& call) {
  const std::int64_t b = block_size(call);
  const Tensor x = call[0].in_order(channels_last_order(4));
  const Shape& s = x.shape();
  const Tensor blocks =
      transpose(reshape(x, {s[0], s[1] / b, b, s[2] / b, b, s[3]}),
                call.word("mode") == "CRD" ? Order{0, 1, 3, 5, 2, 4} : Order{0, 1, 3, 2, 4, 5});
  return {{flatten(blocks, 3), channels_last_order(4)}};
}

}  // namespace tare::onnx
