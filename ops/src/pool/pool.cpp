// max_pool2d(), average_pool2d() and their gradients.
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include "pool/op.h"

namespace tare {
namespace {

Tensor pool(std::string_view op, Pooling pooling, const Tensor& x, Size2D size,
            const Pool2DOptions& options) {
  const Window window = Window::over(op, x.shape(), size, options.strides.value_or(size), 1, options.padding);
  for (const Slide& slide : {window.rows, window.columns}) {
    if (std::max(slide.before, slide.after) >= slide.taps) {
      fail<ValueError>(
          "{}: the padding of {} must be smaller than the window, or else some windows would hold only "
          "padding",
          op, window);
    }
  }
  return dispatch(Pool(pooling, window), {x})[0];
}

/// Returns the element of `x` at the position of each window's maximum, as `winners` records it.
Tensor at_winners(const Window& window, const Tensor& x, const Tensor& winners) {
  const auto& [batch, channels, rows, columns] = window;
  const auto starts = [&](const Slide& slide, const Shape& shape) {
    return reshape(arange(slide.output, {int64, x.device()}) * slide.stride - slide.before, shape);
  };
  const Tensor tap = winners.to(int64);
  const Tensor row = starts(rows, {rows.output, 1, 1}) + floor_divide(tap, columns.taps);
  const Tensor column = starts(columns, {columns.output, 1}) + remainder(tap, columns.taps);
  const Tensor pixels =
      reshape(row * columns.input + column, {batch, rows.output * columns.output, channels});
  return reshape(take_along_axis(reshape(x, {batch, rows.input * columns.input, channels}), pixels, 1),
                 winners.shape());
}

}  // namespace

Specs Pool::infer(const Specs& inputs) const {
  require_floating(name(), inputs[0].dtype);
  const Shape shape = window.output_shape(window.channels);
  Specs outputs{TensorSpec::dense(shape, inputs[0].dtype)};
  if (pooling == Pooling::max) outputs.push_back(TensorSpec::dense(shape, winner_type()));
  return outputs;
}

Backward Pool::gradient(const Tensors& /*inputs*/, const Tensors& outputs) const {
  return [op = PoolGradient(pooling, window),
          winners = save_if(outputs.size() > 1, outputs.back())](const Tensors& g) {
    return dispatch(op, winners ? Tensors{g[0], winners.get()} : Tensors{g[0]});
  };
}

Backward PoolGradient::gradient(const Tensors& inputs, const Tensors& /*outputs*/) const {
  return [op = Pool(pooling, window), winners = save_if(inputs.size() > 1, inputs.back())](const Tensors& g) {
    return winners ? Tensors{at_winners(op.window, g[0], winners.get()), {}} : dispatch(op, g);
  };
}

Tensor max_pool2d(const Tensor& x, Size2D pool_size, const Pool2DOptions& options) {
  return pool("max_pool2d", Pooling::max, x, pool_size, options);
}

Tensor average_pool2d(const Tensor& x, Size2D pool_size, const Pool2DOptions& options) {
  return pool("average_pool2d", Pooling::average, x, pool_size, options);
}

}  // namespace tare
