// Convolution and pooling, over one to three axes.
#include <tare/core/precision.h>
#include <tare/ops/assemble.h>
#include <tare/ops/view.h>

#include <cmath>

#include "base/fail.h"
#include "ops/functions.h"

namespace tare::onnx {
namespace {

/// The window attributes of a node, with an entry for each spatial axis.
class Windows {
 public:
  Windows(const Call& call, const Integers& taps_of_filters) : call_(call), rank(call.inputs[0].rank() - 2) {
    if (rank < 1 || rank > 3) {
      fail<ShapeError>("{}: got {}, expected [batch, channels] and one to three more axes", call.node.type,
                       call.inputs[0].shape());
    }
    x = call[0].in_order(order());
    taps = list("kernel_shape", rank, taps_of_filters, 1);
    if (!taps_of_filters.empty() && taps != taps_of_filters)
      fail<ShapeError>("{}: its kernel_shape {} does not match its filters of shape {}", call.node.type,
                       Shape(taps), call.inputs[1].shape());
    strides = list("strides", rank, Integers(rank, 1), 1);
    dilations = list("dilations", rank, Integers(rank, 1), 1);
    const Integers pads = list("pads", 2 * rank, Integers(2 * rank, 0), 0);
    for (int i = 0; i < rank; ++i) margins.push_back({pads[i], pads[i + rank]});
  }

  Integers list(std::string_view name, int count, const Integers& otherwise, std::int64_t least) const {
    Integers given = call_.integers(name, otherwise);
    if (std::ssize(given) != count || std::ranges::min(given) < least || std::ranges::max(given) > 1 << 24)
      fail<ValueError>("{}: its {} must be {} numbers from {} to {}", call_.node.type, name, count, least,
                       1 << 24);
    return given;
  }

  Order order() const { return channels_last_order(rank + 2); }
  std::int64_t extent(int i) const { return x.shape()[i + 1]; }
  std::int64_t span(int i) const { return (taps[i] - 1) * dilations[i] + 1; }
  bool is_same() const { return call_.word("auto_pad").starts_with("SAME"); }
  /// Splits the total padding between the two ends. auto_pad decides which end gets an odd element.
  Margin shared_out(std::int64_t total) const {
    const std::int64_t half = total >> 1;
    return call_.word("auto_pad") == "SAME_UPPER" ? Margin{half, total - half} : Margin{total - half, half};
  }
  void follow_auto_pad() {
    for (int i = 0; i < rank && is_same(); ++i)
      margins[i] = shared_out(
          std::max<std::int64_t>((extent(i) - 1) / strides[i] * strides[i] + span(i) - extent(i), 0));
  }

  /// Calls `function(size, padding)`. `size` converts a list to the size type that Tare's functions of this
  /// rank accept.
  template <class Function>
  Tensor in_our_terms(const Function& function) const {
    const auto& m = margins;
    if (rank == 1) return function([](const Integers& v) { return v[0]; }, Padding(m[0]));
    if (rank == 2) return function([](const Integers& v) { return Size2D(v[0], v[1]); }, Padding(m[0], m[1]));
    return function([](const Integers& v) { return Size3D(v[0], v[1], v[2]); }, Padding(m[0], m[1], m[2]));
  }

  /// Pads `x` itself along its spatial axes.
  void pad_with(double value, const std::vector<Margin>& inner) {
    if (std::ranges::all_of(inner, [](Margin m) { return m.before + m.after == 0; })) return;
    std::vector<Margin> all(rank + 2);
    std::ranges::copy(inner, all.begin() + 1);
    x = pad(x, all, value);
  }

 private:
  const Call& call_;

 public:
  int rank;
  Tensor x;
  Integers taps, strides, dilations;
  std::vector<Margin> margins;
};

/// Selects the 1-D, 2-D or 3-D function, according to the size type.
template <class Size>
auto of_rank(auto one, auto two, auto three) {
  return std::get<std::is_same_v<Size, Size3D>   ? 2
                  : std::is_same_v<Size, Size2D> ? 1
                                                 : 0>(std::tuple(one, two, three));
}

Integers taps_of_filters(const Call& call) {
  const Shape filters = call.inputs[1].shape();
  if (filters.rank() != call.inputs[0].rank() || filters.rank() < 3)
    fail<ShapeError>("{}: got filters of {} for an input of {}", call.node.type, filters,
                     call.inputs[0].shape());
  return {filters.begin() + 2, filters.end()};
}

std::int64_t groups_of(const Call& call) {
  return std::min<std::int64_t>(call.integer("group", 1), INT32_MAX);
}

/// Tare's pooling has no dilation, so this takes the maximum over shifted slices, one axis at a time.
Tensor dilated_maximum(const Windows& w) {
  Tensor y = w.x;
  for (int i = 0; i < w.rank; ++i) {
    const std::int64_t starts = w.extent(i) - w.span(i) + 1;
    if (starts < 1)
      fail<ShapeError>("MaxPool: a window of {} does not fit in an axis of {}", w.span(i), w.extent(i));
    Tensors shifted;
    for (std::int64_t first = 0; first < w.span(i); first += w.dilations[i])
      shifted.push_back(slice(y, i + 1, {first, first + starts, w.strides[i]}));
    y = max(stack(shifted, -1), -1);
  }
  return y;
}

}  // namespace

Values run_conv(const Call& call) {
  Windows w(call, taps_of_filters(call));
  w.follow_auto_pad();
  const Tensor y = w.in_our_terms([&](auto size, const Padding& padding) {
    return of_rank<decltype(size(w.taps))>(conv1d, conv2d, conv3d)(
        w.x, call[1].in_order(w.order()),
        {size(w.strides), padding, size(w.dilations), groups_of(call), call.plain_or_none(2)});
  });
  return {{y, w.order()}};
}

Values run_conv_transpose(const Call& call) {
  Windows w(call, taps_of_filters(call));
  Integers extra = w.list("output_padding", w.rank, Integers(w.rank, 0), 0);
  const bool has_shape = call.node.find("output_shape") != nullptr;
  // Output padding that Tare's transposed convolution cannot express is appended afterwards, as zeros.
  std::vector<Margin> beyond(w.rank + 2);
  for (int i = 0; i < w.rank; ++i) {
    Margin& margin = w.margins[i];
    if (has_shape || w.is_same()) {
      const std::int64_t wanted =
          has_shape ? w.list("output_shape", w.rank, {}, 1)[i] : w.extent(i) * w.strides[i];
      const std::int64_t total = w.strides[i] * (w.extent(i) - 1) + extra[i] + w.span(i) - wanted;
      margin = total >= 0 ? w.shared_out(total) : Margin{0, total};
    }
    const std::int64_t end = margin.after - extra[i];
    margin.after = std::max<std::int64_t>(end, 0);
    extra[i] = std::min(margin.after - end, w.strides[i] - 1);
    beyond[i + 1].after = margin.after - end - extra[i];
  }
  Tensor y = w.in_our_terms([&](auto size, const Padding& padding) {
    return of_rank<decltype(size(w.taps))>(conv1d_transpose, conv2d_transpose, conv3d_transpose)(
        w.x, call[1].in_order(w.order()),
        {size(w.strides), padding, size(w.dilations), groups_of(call), {}, size(extra)});
  });
  if (std::ranges::any_of(beyond, &Margin::after)) y = pad(y, beyond);
  return {{call.has(2) ? y + lowered(call.plain(2)) : y, w.order()}};
}

Values run_pool(const Call& call) {
  Windows w(call, {});
  w.follow_auto_pad();
  const DType dtype = w.x.dtype();
  if (!is_floating(dtype)) w.x = w.x.to(float32);
  // With ceil_mode the last window may hang over the end, as long as it starts before the padding.
  std::vector<Margin> overhang(w.rank);
  for (int i = 0; i < w.rank && call.flag("ceil_mode"); ++i) {
    const std::int64_t slack = w.margins[i].before + w.extent(i) + w.margins[i].after - w.span(i);
    const std::int64_t last_start = (slack + w.strides[i] - 1) / w.strides[i] * w.strides[i];
    if (last_start < w.margins[i].before + w.extent(i)) overhang[i].after = last_start - slack;
  }
  if (call.flag("count_include_pad")) w.pad_with(0, std::exchange(w.margins, std::vector<Margin>(w.rank)));
  for (int i = 0; i < w.rank; ++i) w.margins[i].after += overhang[i].after;

  Tensor y;
  if (std::ranges::max(w.dilations) > 1) {
    w.pad_with(-HUGE_VAL, w.margins);
    y = dilated_maximum(w);
  } else {
    y = w.in_our_terms([&](auto size, const Padding& padding) {
      using Size = decltype(size(w.taps));
      const auto pool = call.node.type == "MaxPool"
                            ? of_rank<Size>(max_pool1d, max_pool2d, max_pool3d)
                            : of_rank<Size>(average_pool1d, average_pool2d, average_pool3d);
      return pool(w.x, size(w.taps), {size(w.strides), padding});
    });
  }
  return {{y.to(dtype), w.order()}};
}

}  // namespace tare::onnx
