#include "pool/op.h"

namespace tare {
namespace {

Tensor pool(std::string_view op, Pooling pooling, const Tensor& x, Size2D size,
            const Pool2DOptions& options) {
  const Window window = Window::over(op, x.shape(), size, options.strides.value_or(size), 1, options.padding);
  for (const Slide& slide : {window.rows, window.columns}) {
    if (std::max(slide.before, slide.after) >= slide.taps) {
      fail<ValueError>(
          "{}: the padding of {} must be smaller than the window, or some would hold nothing else", op,
          window);
    }
  }
  return dispatch(Pool(pooling, window), {x})[0];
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

Tensor max_pool2d(const Tensor& x, Size2D pool_size, const Pool2DOptions& options) {
  return pool("max_pool2d", Pooling::max, x, pool_size, options);
}

Tensor average_pool2d(const Tensor& x, Size2D pool_size, const Pool2DOptions& options) {
  return pool("average_pool2d", Pooling::average, x, pool_size, options);
}

}  // namespace tare
