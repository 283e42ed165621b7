// The convolution layers and their transposes, in one to three dimensions.
#include <tare/nn/convolutions.h>

#include "layers/checks.h"
#include "model/state.h"

namespace tare::nn::detail {
namespace {

Shape taps_of(std::int64_t size) { return {size}; }
Shape taps_of(Size2D size) { return {size.height, size.width}; }
Shape taps_of(Size3D size) { return {size.depth, size.height, size.width}; }

template <class Size>
struct Dimensions;

template <>
struct Dimensions<std::int64_t> {
  using Options = Conv1DOptions;
  static constexpr std::array names = {"Conv1D", "Conv1DTranspose"};
  static constexpr std::array functions = {conv1d, conv1d_transpose};
  static constexpr const char* axes = "time";
};

template <>
struct Dimensions<Size2D> {
  using Options = Conv2DOptions;
  static constexpr std::array names = {"Conv2D", "Conv2DTranspose"};
  static constexpr std::array functions = {conv2d, conv2d_transpose};
  static constexpr const char* axes = "height, width";
};

template <>
struct Dimensions<Size3D> {
  using Options = Conv3DOptions;
  static constexpr std::array names = {"Conv3D", "Conv3DTranspose"};
  static constexpr std::array functions = {conv3d, conv3d_transpose};
  static constexpr const char* axes = "depth, height, width";
};

template <class Size, bool transposed>
constexpr const char* layer_name = Dimensions<Size>::names[transposed ? 1 : 0];

template <class Size>
ConvLayerOptions<Size> checked(const char* layer, std::int64_t filters, Size kernel_size,
                               const ConvLayerOptions<Size>& options) {
  for (const auto& [what, size] : {std::pair("taps", kernel_size),
                                   {"as strides", options.strides},
                                   {"as dilation_rate", options.dilation_rate}}) {
    at_least_one(layer, what, std::ranges::min(taps_of(size)));
  }
  if (at_least_one(layer, "filters", filters) % at_least_one(layer, "groups", options.groups) != 0) {
    fail<ValueError>("{}: got {} groups, expected a divisor of the {} filters", layer, options.groups,
                     filters);
  }
  return options;
}

}  // namespace

template <class Size, bool transposed>
Convolution<Size, transposed>::Convolution(std::int64_t filters, Size kernel_size,
                                           const ConvLayerOptions<Size>& options)
    : filters_(filters),
      kernel_size_(kernel_size),
      options_(checked(layer_name<Size, transposed>, filters, kernel_size, options)),
      weight_(add_parameter("weight", options.kernel_initializer,
                            {options.dtype, options.kernel_regularizer, weight_shape(-1), true})) {
  ModuleState::of(*this).filters = filters;
  const bool strides = std::ranges::max(taps_of(options.strides)) > 1;
  describe(text("{}, {}{}, {}", filters, taps_of(kernel_size),
                strides ? text(", strides {}", taps_of(options.strides)) : "", options.activation.name()));
  if (options.use_bias)
    bias_ = add_parameter("bias", options.bias_initializer,
                          {options.dtype, options.bias_regularizer, Shape{filters}});
}

template <class Size, bool transposed>
Shape Convolution<Size, transposed>::weight_shape(std::int64_t channels) const {
  const std::int64_t last = transposed ? filters_ : channels;
  return join(join({transposed ? channels : filters_}, taps_of(kernel_size_)),
              {last < 0 ? last : last / options_.groups});
}

template <class Size, bool transposed>
Tensor Convolution<Size, transposed>::forward(const Tensor& x) const {
  const ConvLayerOptions<Size>& o = options_;
  require_shape(x.rank() == taps_of(kernel_size_).rank() + 2 && x.shape()[-1] % o.groups == 0,
                layer_name<Size, transposed>, x,
                text("[batch, {}, channels]{}", Dimensions<Size>::axes,
                     o.groups > 1 ? text(" with channels a multiple of {}", o.groups) : ""));
  require_type(layer_name<Size, transposed>, x, o.dtype);
  const Tensor weight = weight_(weight_shape(x.shape()[-1]));
  const typename Dimensions<Size>::Options window{
      o.strides, o.padding, o.dilation_rate, o.groups, bias_ ? bias_->value() : Tensor(), o.output_padding};
  return o.activation(Dimensions<Size>::functions[transposed ? 1 : 0](x, weight, window));
}

template class Convolution<std::int64_t, false>;
template class Convolution<std::int64_t, true>;
template class Convolution<Size2D, false>;
template class Convolution<Size2D, true>;
template class Convolution<Size3D, false>;
template class Convolution<Size3D, true>;

}  // namespace tare::nn::detail
