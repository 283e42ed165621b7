// Resize, GridSample, RoiAlign and NonMaxSuppression.
#include <tare/ops/assemble.h>
#include <tare/ops/boxes.h>
#include <tare/ops/index.h>
#include <tare/ops/resample.h>
#include <tare/ops/view.h>

#include <cmath>
#include <numeric>

#include "base/fail.h"
#include "ops/functions.h"
#include "sequence/padding.h"
#include "tensor/tracer.h"

namespace tare::onnx {
namespace {

/// One axis of a Resize. `scale` need not equal `to / from`.
struct Stretch {
  bool is_identity() const { return from == to && scale == 1; }

  std::int64_t from, to;
  double scale;
};

std::vector<Stretch> stretches_of(const Call& call) {
  const Value& x = call.inputs[0];
  std::vector<Stretch> all;
  Integers axes;
  for (const std::int64_t extent : x.shape()) {
    axes.push_back(std::ssize(all));
    all.push_back({extent, extent, 1});
  }
  axes = call.integers("axes", axes);
  const bool has_sizes = call.has(3) && call.inputs[3].stored().elements() > 0;
  const std::vector<double> given = call.reals(has_sizes ? 3 : 2);
  if (given.size() != axes.size())
    fail<ShapeError>("Resize: got {} scales or sizes for {} axes", given.size(), axes.size());
  std::vector<double> scales = given;
  for (std::size_t i = 0; i < axes.size() && has_sizes; ++i)
    scales[i] =
        given[i] == all[x.axis(axes[i])].from ? 1 : given[i] / static_cast<double>(all[x.axis(axes[i])].from);
  const std::string policy = call.word("keep_aspect_ratio_policy", "stretch");
  if (has_sizes && policy != "stretch")
    std::ranges::fill(scales, policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales));
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Stretch& axis = all[x.axis(axes[i])];
    const double exact = scales[i] * static_cast<double>(axis.from);
    // Round to float32 first, because the exporter computed the size in float32.
    const double size = has_sizes ? std::round(exact) : std::floor(static_cast<float>(exact));
    if (scales[i] != 1 && !(size >= 1 && size <= 1 << 24))
      fail<ShapeError>("Resize: cannot produce a size of {} from an axis of size {}", exact, axis.from);
    axis = {axis.from, scales[i] == 1 ? axis.from : static_cast<std::int64_t>(size), scales[i]};
  }
  return all;
}

/// Returns the options that make interpolate() match this Resize, if any do. They exist for the settings that
/// PyTorch and Keras usually write.
std::optional<InterpolateOptions> as_interpolation(const Call& call, const std::vector<Stretch>& axes) {
  if (axes.size() < 3 || !axes[0].is_identity() || !axes[1].is_identity() || call.flag("antialias"))
    return std::nullopt;
  const std::string mode = call.word("mode", "nearest"),
                    places = call.word("coordinate_transformation_mode", "half_pixel");
  const auto all = [&](auto holds) { return std::ranges::all_of(std::span(axes).subspan(2), holds); };
  if (!all([](const Stretch& s) { return s.to > 1 && std::abs(s.scale * s.from - s.to) < 1e-9; }))
    return std::nullopt;
  if (mode == "nearest") {
    const bool keeps_pixels = call.word("nearest_mode") == "floor"
                                  ? places == "asymmetric" || places.starts_with("tf_")
                                  : call.word("nearest_mode") != "ceil" &&
                                        places.find("half_pixel") != std::string::npos &&
                                        !places.starts_with("tf_");
    const bool repeats = keeps_pixels && all([](const Stretch& s) { return s.to % s.from == 0; });
    return repeats ? std::optional(InterpolateOptions()) : std::nullopt;
  }
  if (call.real("cubic_coeff_a", -0.75) != -0.75 || call.flag("exclude_outside") || places == "asymmetric" ||
      places.starts_with("tf_"))
    return std::nullopt;
  return InterpolateOptions{mode == "linear" ? Interpolation::bilinear : Interpolation::bicubic,
                            places == "align_corners"};
}

/// Returns the input coordinate of output position `i`. It is computed in float32, as runtimes do, because
/// rounding decides the nearest pixel when a coordinate lies halfway between two.
double source_of(std::string_view places, const Stretch& s, float i) {
  const auto from = static_cast<float>(s.from), to = static_cast<float>(s.to),
             scale = static_cast<float>(s.scale);
  if (places == "asymmetric") return i / scale;
  if (places == "tf_half_pixel_for_nn") return (i + 0.5F) / scale;
  if (s.to == 1 && (places == "align_corners" || places == "pytorch_half_pixel")) return 0;
  if (places == "align_corners") return i * (from - 1) / (to - 1);
  const float shift = places == "half_pixel_symmetric" ? (from - to / scale) / 2 : 0;
  return shift + (i + 0.5F) / scale - 0.5F;
}

double nearest_to(std::string_view rule, double place) {
  if (rule == "floor" || rule == "round_prefer_ceil") return std::floor(place + (rule == "floor" ? 0 : 0.5));
  return std::ceil(place - (rule == "ceil" ? 0 : 0.5));
}

/// Implements any Resize along one axis as a weighted sum, whose indices and weights are computed on the CPU.
Tensor stretched(const Call& call, const Tensor& x, int axis, const Stretch& s) {
  const std::string mode = call.word("mode", "nearest"),
                    places = call.word("coordinate_transformation_mode", "half_pixel"),
                    rule = call.word("nearest_mode");
  const double widening = call.flag("antialias") ? std::max(1 / s.scale, 1.0) : 1,
               a = call.real("cubic_coeff_a", -0.75);
  const bool is_cubic = mode == "cubic", excludes = call.flag("exclude_outside");
  const auto reach = static_cast<std::int64_t>(std::ceil((is_cubic ? 2 : 1) * widening));
  const std::int64_t taps = mode == "nearest" ? 1 : 2 * reach;
  Integers positions;
  std::vector<double> weights;
  for (std::int64_t i = 0; i < s.to; ++i) {
    const double place = source_of(places, s, static_cast<float>(i));
    const auto first =
        static_cast<std::int64_t>(taps == 1 ? nearest_to(rule, place) : std::floor(place) + 1 - reach);
    for (std::int64_t at = first; at < first + taps; ++at) {
      const double d = std::abs(static_cast<double>(at) - place) / widening;
      const double cubic = d < 1   ? ((a + 2) * d - (a + 3)) * d * d + 1
                           : d < 2 ? (((d - 5) * d + 8) * d - 4) * a
                                   : 0;
      positions.push_back(std::clamp<std::int64_t>(at, 0, s.from - 1));
      weights.push_back(excludes && positions.back() != at ? 0 : is_cubic ? cubic : std::max(1 - d, 0.0));
    }
    const std::span own = std::span(weights).last(taps);
    for (const double total = std::reduce(own.begin(), own.end()); double& weight : own) weight /= total;
  }
  if (taps == 1) return take(x, Tensor::from(positions).to(x.device()), axis);
  const DType real = is_floating(x.dtype()) ? x.dtype() : float32;
  const Tensor entries = take(x, Tensor::from(positions, {s.to, taps}).to(x.device()), axis);
  return sum(
      entries * leading(Tensor::from(weights, {s.to, taps}).to(x.device()).to(real), entries.rank() - axis),
      axis + 1);
}

Tensor images_of(const Call& call) {
  if (call.inputs[0].rank() != 4)
    fail<ShapeError>("{}: got {}, expected [batch, channels, height, width]", call.node.type,
                     call.inputs[0].shape());
  return call[0].in_order(channels_last_order(4));
}

}  // namespace

Values run_resize(const Call& call) {
  const std::vector<Stretch> axes = stretches_of(call);
  const Value x = call[0];
  if (const auto options = is_floating(x.dtype()) ? as_interpolation(call, axes) : std::nullopt) {
    Shape size;
    for (const Stretch& axis : std::span(axes).subspan(2)) size.push_back(axis.to);
    const Order order = channels_last_order(x.rank());
    return {{interpolate(x.in_order(order), size, *options), order}};
  }
  Tensor y = x.stored();
  // As in ONNX Runtime and PyTorch, the input is returned unchanged if the scales change no size.
  if (std::ranges::equal(axes, axes, {}, &Stretch::from, &Stretch::to)) return {x};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!axes[axis].is_identity()) y = stretched(call, y, x.stored_axis(axis), axes[axis]);
  }
  return {x.with(y.to(x.dtype()))};
}

Values run_grid_sample(const Call& call) {
  const std::string outside = call.word("padding_mode");
  const GridSampleOptions options{
      call.word("mode") == "nearest" ? Interpolation::nearest : Interpolation::bilinear,
      outside == "border"       ? GridPadding::border
      : outside == "reflection" ? GridPadding::reflection
                                : GridPadding::zeros,
      call.flag("align_corners")};
  const Tensor y = grid_sample(images_of(call), call.plain(1), options);
  return {{y, channels_last_order(y.rank())}};
}

Values run_roi_align(const Call& call) {
  const Tensor corners = call.plain(1),
               boxes = concat({expand_dims(call.plain(2).to(corners.dtype()), 1), corners}, 1);
  const std::int64_t points = call.integer("sampling_ratio", 0);
  const RoiAlignOptions options{
      call.real("spatial_scale", 1), points > 0 ? std::optional(points) : std::nullopt,
      call.word("coordinate_transformation_mode", call.opset < 16 ? "output_half_pixel" : "half_pixel") ==
          "half_pixel"};
  return {{roi_align(images_of(call), boxes,
                     {call.integer("output_height", 1), call.integer("output_width", 1)}, options),
           channels_last_order(4)}};
}

Values run_nms(const Call& call) {
  stop_tracing("runs an ONNX op whose result's size depends on values");
  const Tensor given = call.plain(0), scores = call.plain(1);
  if (given.rank() != 3 || scores.rank() != 3) {
    fail<ShapeError>("NonMaxSuppression: got boxes of {} and scores of {}, expected three axes in each",
                     given.shape(), scores.shape());
  }
  const Tensors ends = split(given, 2, -1);  // Any two opposite corners.
  const Tensor boxes = call.flag("center_point_box")
                           ? concat({ends[0] - ends[1] / 2, ends[0] + ends[1] / 2}, -1)
                           : concat({minimum(ends[0], ends[1]), maximum(ends[0], ends[1])}, -1);
  const auto setting = [&](std::size_t i) {
    return call.has(i) ? std::optional(call.number(i).as<double>()) : std::nullopt;
  };
  const NmsOptions options{.score_threshold = setting(4),
                           .max_output_size = static_cast<std::int64_t>(
                               std::min<double>(setting(2).value_or(0), boxes.shape()[1]))};
  Integers kept;
  for (std::int64_t image = 0; image < scores.shape()[0] && options.max_output_size > 0; ++image) {
    for (std::int64_t label = 0; label < scores.shape()[1]; ++label) {
      for (const std::int64_t box :
           nms(boxes[image], scores[image][label], setting(3).value_or(0), options).to_vector<std::int64_t>())
        kept.insert(kept.end(), {image, label, box});
    }
  }
  return {Tensor::from(kept, {std::ssize(kept) / 3, 3}).to(call.device)};
}

}  // namespace tare::onnx
