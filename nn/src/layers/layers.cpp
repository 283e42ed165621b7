#include <tare/nn/layers.h>
#include <tare/ops/math.h>
#include <tare/ops/matmul.h>
#include <tare/ops/random.h>
#include <tare/ops/view.h>

#include "runtime/fail.h"

namespace tare::nn {
namespace {

std::int64_t at_least_one(std::string_view layer, std::string_view what, std::int64_t value) {
  if (value < 1) fail<ValueError>("{}: got {} {}, expected at least 1", layer, value, what);
  return value;
}

/// Checked before a parameter is built, so that a wrong input leaves the layer as it was.
void require_type(std::string_view layer, const Tensor& x, const Parameter& weight) {
  if (x.dtype() != weight.dtype()) {
    fail<TypeError>("{0}: got an input of {1}, but the weights are {2}; convert the input with to({2})",
                    layer, x.dtype(), weight.dtype());
  }
}

}  // namespace

Sequential::Sequential(std::initializer_list<Layer> layers) {
  for (const Layer& layer : layers) add(layer);
}

Sequential& Sequential::add(const Layer& layer) {
  add_child(std::to_string(layers_->size()), *layer);
  layers_->push_back(layer);
  return *this;
}

Tensor Sequential::forward(const Tensor& x) const {
  Tensor y = x;
  for (const Layer& layer : *layers_) y = layer(y);
  return y;
}

Dense::Dense(std::int64_t units, const DenseOptions& options)
    : units_(at_least_one("Dense", "units", units)),
      activation_(options.activation),
      weight_(add_parameter("weight", options.kernel_initializer, options.dtype)) {
  if (options.use_bias) bias_ = add_parameter("bias", options.bias_initializer, options.dtype);
}

Tensor Dense::forward(const Tensor& x) const {
  if (x.rank() == 0) fail<ShapeError>("Dense: got an input of {}, expected [..., features]", x.shape());
  require_type("Dense", x, weight_);
  Tensor y = matmul(x, transpose(weight_({units_, x.shape()[-1]})));
  if (bias_) y = y + (*bias_)({units_});
  return activation_(y);
}

Conv2D::Conv2D(std::int64_t filters, Size2D kernel_size, const Conv2DOptions& options)
    : filters_(at_least_one("Conv2D", "filters", filters)),
      kernel_size_(at_least_one("Conv2D", "kernel rows", kernel_size.height),
                   at_least_one("Conv2D", "kernel columns", kernel_size.width)),
      options_{options.strides, options.padding, options.dilation_rate,
               at_least_one("Conv2D", "groups", options.groups)},
      activation_(options.activation),
      weight_(add_parameter("weight", options.kernel_initializer, options.dtype)) {
  if (options.use_bias) bias_ = add_parameter("bias", options.bias_initializer, options.dtype);
}

Tensor Conv2D::forward(const Tensor& x) const {
  if (x.rank() != 4 || x.shape()[3] % options_.groups != 0) {
    fail<ShapeError>("Conv2D: got an input of {}, expected [batch, height, width, channels]{}", x.shape(),
                     options_.groups > 1 ? text(" with channels a multiple of {}", options_.groups) : "");
  }
  require_type("Conv2D", x, weight_);
  const Tensor weight =
      weight_({filters_, kernel_size_.height, kernel_size_.width, x.shape()[3] / options_.groups});
  ConvOptions options = options_;
  if (bias_) options.bias = (*bias_)({filters_});
  return activation_(conv2d(x, weight, options));
}

Tensor MaxPool2D::forward(const Tensor& x) const { return max_pool2d(x, pool_size_, options_); }

Tensor Flatten::forward(const Tensor& x) const { return flatten(x, 1); }

PReLU::PReLU(const PReLUOptions& options)
    : alpha_(add_parameter("weight", options.alpha_initializer, options.dtype)) {}

Tensor PReLU::forward(const Tensor& x) const {
  if (x.rank() == 0) fail<ShapeError>("PReLU: got an input of {}, expected [..., channels]", x.shape());
  require_type("PReLU", x, alpha_);
  return prelu(x, alpha_({x.shape()[-1]}));
}

Dropout::Dropout(double rate) : rate_(rate) {
  if (!(rate >= 0 && rate < 1))
    fail<ValueError>("Dropout: got a rate of {}, expected at least 0 and below 1", rate);
}

Tensor Dropout::forward(const Tensor& x) const { return Training::active() ? dropout(x, rate_) : x; }

}  // namespace tare::nn
