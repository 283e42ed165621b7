#include <tare/ops/reduce.h>

#include <tare/ops/math.h>
#include <array>

#include "common/checks.h"
#include "conv/op.h"

namespace tare {

std::string_view Convolution::name() const {
  constexpr std::array names = {"conv2d", "conv2d_input_gradient", "conv2d_filter_gradient"};
  return names[static_cast<std::size_t>(pass)];
}

std::string Convolution::settings() const { return text("{}: {}, {} groups", name(), window, groups); }

Specs Convolution::infer(const Specs& inputs) const {
  require_floating(name(), inputs[0].dtype);
  for (const TensorSpec& input : inputs) require_same_type(name(), inputs[0].dtype, input.dtype);
  const std::array shapes = {window.output_shape(filters), window.input_shape(), filter_shape()};
  return {TensorSpec::dense(shapes[static_cast<std::size_t>(pass)], inputs[0].dtype)};
}

Backward Convolution::gradient(const Tensors& inputs, const Tensors& outputs) const {
  if (pass != Pass::forward) return Op::gradient(inputs, outputs);
  return [op = *this, x = save_if(needs_grad(inputs[1]), inputs[0]),
          w = save_if(needs_grad(inputs[0]), inputs[1]), count = inputs.size(),
          bias_wanted = inputs.size() > 2 && needs_grad(inputs[2])](const Tensors& g) {
    const auto run = [&](Pass which, const Tensor& a, const Tensor& b) {
      return dispatch(Convolution(which, op.window, op.filters, op.groups), {a, b})[0];
    };
    const Tensor dy = g[0].contiguous();
    Tensors gradients(count);
    if (bias_wanted) gradients[2] = sum(dy, {0, 1, 2});
    if (x)
      gradients[1] =
          op.window.batch > 0 ? run(Pass::filter_gradient, x.get(), dy) : zeros(op.filter_shape(), like(dy));
    if (w) gradients[0] = run(Pass::input_gradient, dy, w.get());
    return gradients;
  };
}

Tensor conv2d(const Tensor& x, const Tensor& filters, const ConvOptions& options) {
  const Shape& w = filters.shape();
  if (w.rank() != 4 || w.elements() == 0) {
    fail<ShapeError>("conv2d: got filters of {}, expected [out, height, width, in], none of them 0", w);
  }
  const Window window = Window::over("conv2d", x.shape(), {w[1], w[2]}, options.strides,
                                     options.dilation_rate, options.padding);
  if (options.groups < 1 || w[0] % options.groups != 0) {
    fail<ValueError>("conv2d: got {} groups, expected a divisor of the {} filters", options.groups, w[0]);
  }
  if (window.channels != w[3] * options.groups) {
    fail<ShapeError>("conv2d: got images of {} with {} channels (the last axis), but filters of {} expect {}",
                     x.shape(), window.channels, w, w[3] * options.groups);
  }
  Tensors inputs{x, filters};
  if (options.bias.defined()) {
    if (options.bias.shape() != Shape{w[0]}) {
      fail<ShapeError>("conv2d: got a bias of {}, expected [{}]", options.bias.shape(), w[0]);
    }
    require_same_type("conv2d", x.dtype(), options.bias.dtype());
    if (x.device().is_cpu()) inputs.push_back(options.bias);
  }
  const Tensor y = dispatch(Convolution(Convolution::Pass::forward, window, w[0], options.groups), inputs)[0];
  // oneDNN adds the bias as it goes. After cuDNN it is an op of its own, which can fuse with an activation.
  return options.bias.defined() && !x.device().is_cpu() ? y + options.bias : y;
}

}  // namespace tare
