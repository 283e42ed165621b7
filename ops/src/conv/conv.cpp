// conv2d(), conv2d_transpose() and their gradients. The 1-D and 3-D convolutions are built on these.
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include <array>

#include "common/checks.h"
#include "conv/op.h"
#include "replica/factors.h"
#include "sequence/padding.h"
#include "tensor/impl.h"

namespace tare {
namespace {

const Shape& checked_filters(std::string_view op, const Tensor& filters, const Conv2DOptions& options) {
  const Shape& w = filters.shape();
  if (w.rank() != 4 || w.elements() == 0) {
    fail<ShapeError>("{}: got filters of {}, expected [{}], with no extent of 0", op, w,
                     op == "conv2d" ? "out, height, width, in" : "in, height, width, out");
  }
  if (options.groups < 1 || w[0] % options.groups != 0) {
    fail<ValueError>("{}: got {} groups, expected a divisor of the {} filters", op, options.groups, w[0]);
  }
  return w;
}

void check_bias(std::string_view op, const Tensor& bias, std::int64_t channels, DType dtype) {
  if (!bias.defined()) return;
  if (bias.shape() != Shape{channels})
    fail<ShapeError>("{}: got a bias of {}, expected [{}]", op, bias.shape(), channels);
  require_same_type(op, dtype, bias.dtype());
}

Tensor run_pass(const Convolution& op, Convolution::Pass pass, const Tensor& a, const Tensor& b) {
  return dispatch(Convolution(pass, op.window, op.filters, op.groups), {a, b})[0];
}

/// Labels the last axis of `y` as its channels. A single channel needs no label, because it flattens to the
/// same order whether channels come first or last.
Tensor with_channels(Tensor y) {
  if (this_thread.ignores_axes || y.shape()[3] == 1) return y;
  AxisLabels labels = labels_of(y);
  labels.channels = AxisPlace::whole(y.shape(), 3);
  return with_labels(std::move(y), std::move(labels));
}

}  // namespace

std::string_view Convolution::name() const {
  constexpr std::array names = {"conv2d", "conv2d_input_gradient", "conv2d_filter_gradient"};
  return names[static_cast<std::size_t>(pass)];
}

Specs Convolution::infer(const Specs& inputs) const {
  require_floating(name(), inputs[0].dtype);
  for (const TensorSpec& input : inputs) require_same_type(name(), inputs[0].dtype, input.dtype);
  const std::array shapes = {window.output_shape(filters), window.input_shape(), filter_shape()};
  return {TensorSpec::dense(shapes[static_cast<std::size_t>(pass)], inputs[0].dtype)};
}

// The gradients of each pass are the other two passes. A transposed convolution is an input gradient.
Backward Convolution::gradient(const Tensors& inputs, const Tensors& /*outputs*/) const {
  if (pass == Pass::filter_gradient) {
    return [op = *this, x = save_if(needs_grad(inputs[1]), inputs[0]),
            dy = save_if(needs_grad(inputs[0]), inputs[1])](const Tensors& g) {
      return Tensors{dy ? run_pass(op, Pass::input_gradient, dy.get(), g[0]) : Tensor(),
                     x ? run_pass(op, Pass::forward, x.get(), g[0]) : Tensor()};
    };
  }
  return [op = *this, x = save_if(needs_grad(inputs[1]), inputs[0]),
          w = save_if(needs_grad(inputs[0]), inputs[1]), count = inputs.size(),
          is_of_weight = TensorImpl::of(inputs[1]).storage->has_variable.load(),
          bias_wanted = inputs.size() > 2 && needs_grad(inputs[2])](const Tensors& g) {
    const bool transposed = op.pass == Pass::input_gradient;
    const Tensor dy = g[0].contiguous();
    Tensors gradients(count);
    if (bias_wanted) gradients[2] = sum(dy, {0, 1, 2});
    if (x) {
      const auto of_filters = [window = op.window, groups = op.groups](const Tensor& of_outputs,
                                                                       const Tensor& images) {
        Window all = window;
        all.batch = images.shape()[0];
        return dispatch(Convolution(Pass::filter_gradient, all, of_outputs.shape()[-1], groups),
                        {images, of_outputs})[0];
      };
      const Factors factors{transposed ? x.get() : dy, transposed ? dy : x.get(), of_filters};
      // For an empty batch the gradient is zero, but it must stay in the graph, as it does on the replicas
      // that have images.
      gradients[1] = op.window.batch == 0 ? broadcast_to(sum(dy) + sum(x.get()), op.filter_shape())
                     : op.groups == 1 && is_of_weight ? weight_gradient(factors)
                                                      : of_filters(factors.left, factors.right);
    }
    if (w) gradients[0] = run_pass(op, transposed ? Pass::forward : Pass::input_gradient, dy, w.get());
    return gradients;
  };
}

Tensor conv2d(const Tensor& x, const Tensor& filters, const Conv2DOptions& options) {
  const Shape& w = checked_filters("conv2d", filters, options);
  if (options.output_padding)
    fail<ValueError>("conv2d: output_padding applies only to transposed convolutions");
  const Window window = Window::over("conv2d", x.shape(), {w[1], w[2]}, options.strides,
                                     options.dilation_rate, options.padding);
  if (window.channels != w[3] * options.groups) {
    fail<ShapeError>("conv2d: got images of {} with {} channels (the last axis), but filters of {} expect {}",
                     x.shape(), window.channels, w, w[3] * options.groups);
  }
  Tensors inputs{lowered(x), lowered(filters)};
  const Tensor bias = lowered(options.bias);
  check_bias("conv2d", bias, w[0], inputs[0].dtype());
  const Convolution op(Convolution::Pass::forward, window, w[0], options.groups);
  // After cuDNN or a plain matrix product, the bias is added by a separate op, which can fuse with an
  // activation.
  const bool takes_bias = bias.defined() && x.device().is_cpu() && !op.is_pointwise();
  if (takes_bias) inputs.push_back(bias);
  const Tensor y = with_channels(dispatch(op, inputs)[0]);
  return bias.defined() && !takes_bias ? y + bias : y;
}

Tensor conv2d_transpose(const Tensor& x, const Tensor& filters, const Conv2DOptions& options) {
  constexpr std::string_view op = "conv2d_transpose";
  const Shape& w = checked_filters(op, filters, options);
  const Shape& in = x.shape();
  if (in.rank() != 4 || in[3] != w[0] || in[1] == 0 || in[2] == 0) {
    fail<ShapeError>("{}: got images of {}, but filters of {} expect [batch, height, width, {}]", op, in, w,
                     w[0]);
  }
  const auto& [strides, padding, dilation, groups, given_bias, extra] = options;
  const Shape out{in[0],
                  transposed_extent({0, in[1], w[1], strides.height, dilation.height, padding.rows.before,
                                     padding.rows.after},
                                    padding.rule, extra ? std::optional(extra->height) : std::nullopt),
                  transposed_extent({0, in[2], w[2], strides.width, dilation.width, padding.columns.before,
                                     padding.columns.after},
                                    padding.rule, extra ? std::optional(extra->width) : std::nullopt),
                  w[3] * groups};
  if (std::min(strides.height, strides.width) >= 1 && std::min(out[1], out[2]) < 1)
    fail<ShapeError>("{}: the padding crops away the whole output for images of {}; use less padding", op,
                     in);
  const Tensors inputs{lowered(x), lowered(filters)};
  const Tensor bias = lowered(given_bias);
  check_bias(op, bias, out[3], inputs[0].dtype());
  const Window window = Window::over(op, out, {w[1], w[2]}, strides, dilation, padding);
  const Tensor y = with_channels(
      dispatch(Convolution(Convolution::Pass::input_gradient, window, w[0], groups), inputs)[0]);
  return bias.defined() ? y + bias : y;
}

}  // namespace tare
