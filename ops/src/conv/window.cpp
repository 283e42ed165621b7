#include "conv/window.h"

#include "base/fail.h"
#include "host/parallel.h"

namespace tare {
namespace {

Slide padded(Slide s, Padding::Rule rule, Margin margin) {
  const std::int64_t span = (s.taps - 1) * s.dilation + 1;
  if (rule == Padding::same) {
    const std::int64_t total =
        std::max<std::int64_t>((ceil_div(s.input, s.stride) - 1) * s.stride + span - s.input, 0);
    margin = {total / 2, total - total / 2};
  }
  if (rule == Padding::causal) margin = {span - 1, 0};
  s.before = margin.before;
  s.after = margin.after;
  const std::int64_t slack = s.before + s.input + s.after - span;
  s.output = slack < 0 || s.input == 0 ? 0 : slack / s.stride + 1;
  return s;
}

}  // namespace

Window Window::over(std::string_view op, const Shape& images, Size2D size, Size2D strides, Size2D dilation,
                    const Padding& padding) {
  if (images.rank() != 4) {
    fail<ShapeError>("{}: got the shape {}, expected [batch, height, width, channels]{}", op, images,
                     images.rank() == 3 ? "; expand_dims adds a missing batch or channel axis" : "");
  }
  for (const auto& [what, value] :
       {std::pair("window size", size), {"strides", strides}, {"dilation_rate", dilation}}) {
    if (value.height < 1 || value.width < 1) {
      fail<ValueError>("{}: got {} of {}x{}, expected at least 1", op, what, value.height, value.width);
    }
  }
  if (std::min({padding.rows.before, padding.rows.after, padding.columns.before, padding.columns.after}) <
      0) {
    fail<ValueError>("{}: padding must not be negative", op);
  }
  const Window window{
      images[0], images[3],
      padded({images[1], 0, size.height, strides.height, dilation.height, 0, 0}, padding.rule, padding.rows),
      padded({images[2], 0, size.width, strides.width, dilation.width, 0, 0}, padding.rule, padding.columns)};
  if (window.rows.output == 0 || window.columns.output == 0) {
    fail<ShapeError>(
        "{}: a window of {} does not fit in images of {}, read as [batch, height, width, channels]", op,
        window, images);
  }
  return window;
}

std::int64_t transposed_extent(const Slide& slide, Padding::Rule rule, std::optional<std::int64_t> extra) {
  const std::int64_t span = (slide.taps - 1) * slide.dilation + 1;
  if (rule == Padding::causal) fail<ValueError>("conv2d_transpose: padding cannot be causal");
  if (extra && rule == Padding::same) {
    fail<ValueError>(
        "conv2d_transpose: got an output_padding with Padding::same, whose output is always the input times "
        "the stride; for another size, give the padding as explicit margins");
  }
  if (extra && (*extra < 0 || *extra >= slide.stride)) {
    fail<ValueError>(
        "conv2d_transpose: got an output_padding of {}, expected at least 0 and less than the stride of {}",
        *extra, slide.stride);
  }
  if (rule == Padding::same) return slide.output * slide.stride;
  const std::int64_t cropped = slide.before + slide.after;
  return (slide.output - 1) * slide.stride + span - cropped +
         extra.value_or(cropped == 0 ? std::max<std::int64_t>(slide.stride - span, 0) : 0);
}

void Window::describe(Attributes& list) const {
  list.add("size", {rows.taps, columns.taps}).add("strides", {rows.stride, columns.stride});
  list.add("dilation", {rows.dilation, columns.dilation});
  list.add("padding", {rows.before, rows.after, columns.before, columns.after});
}

std::string to_string(const Window& window) {
  const Slide& r = window.rows;
  const Slide& c = window.columns;
  return text("{}x{} (strides {}x{}, dilation {}x{}, padding {}+{}x{}+{})", r.taps, c.taps, r.stride,
              c.stride, r.dilation, c.dilation, r.before, r.after, c.before, c.after);
}

}  // namespace tare
