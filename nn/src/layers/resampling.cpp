// The pooling and upsampling layers.
#include <tare/nn/convolutions.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include <cmath>

#include "layers/checks.h"
#include "sequence/padding.h"

namespace tare::nn {
namespace {

/// Reshapes sequences, images or volumes to [batch, positions, channels].
Tensor positions_of(std::string_view layer, const Tensor& x) {
  require_shape(x.rank() >= 3 && x.rank() <= 5, layer, x,
                "[batch, time, channels], [batch, height, width, channels] or a batch of volumes");
  return reshape(x, {x.shape()[0], x.shape().slice(1, x.rank() - 1).elements(), x.shape()[-1]});
}

std::function<Tensor(const Tensor&)> enlarging(std::string_view layer, const Shape& factors,
                                               Interpolation mode, std::string_view expected) {
  at_least_one(layer, "as size", std::ranges::min(factors));
  return [=](const Tensor& x) {
    require_shape(x.rank() == factors.rank() + 2, layer, x, expected);
    require_unpadded(layer, x);
    Shape size = factors;
    for (int axis = 0; axis < size.rank(); ++axis) size[axis] *= x.shape()[axis + 1];
    // For integer factors, nearest_exact equals nearest, but rounding cannot make it pick a neighbouring
    // element.
    return interpolate(x, size, {mode == Interpolation::nearest ? Interpolation::nearest_exact : mode});
  };
}

}  // namespace

MaxPool1D::MaxPool1D(std::int64_t pool_size, const Pool1DOptions& options)
    : Lambda([=](const Tensor& x) { return max_pool1d(x, pool_size, options); }) {
  describe(text("{}", pool_size));
}
MaxPool2D::MaxPool2D(Size2D pool_size, const Pool2DOptions& options)
    : Lambda([=](const Tensor& x) { return max_pool2d(x, pool_size, options); }) {
  describe(text("[{}, {}]", pool_size.height, pool_size.width));
}
AveragePool1D::AveragePool1D(std::int64_t pool_size, const Pool1DOptions& options)
    : Lambda([=](const Tensor& x) { return average_pool1d(x, pool_size, options); }) {
  describe(text("{}", pool_size));
}
AveragePool2D::AveragePool2D(Size2D pool_size, const Pool2DOptions& options)
    : Lambda([=](const Tensor& x) { return average_pool2d(x, pool_size, options); }) {
  describe(text("[{}, {}]", pool_size.height, pool_size.width));
}

MaxPool3D::MaxPool3D(Size3D pool_size, const Pool3DOptions& options)
    : Lambda([=](const Tensor& x) { return max_pool3d(x, pool_size, options); }) {
  describe(text("[{}, {}, {}]", pool_size.depth, pool_size.height, pool_size.width));
}

AdaptiveMaxPool::AdaptiveMaxPool(const Shape& size)
    : Lambda([=](const Tensor& x) { return adaptive_max_pool(x, size); }) {
  describe(text("{}", size));
}

AveragePool3D::AveragePool3D(Size3D pool_size, const Pool3DOptions& options)
    : Lambda([=](const Tensor& x) { return average_pool3d(x, pool_size, options); }) {
  describe(text("[{}, {}, {}]", pool_size.depth, pool_size.height, pool_size.width));
}

AdaptiveAveragePool::AdaptiveAveragePool(const Shape& size)
    : Lambda([=](const Tensor& x) { return adaptive_average_pool(x, size); }) {
  describe(text("{}", size));
}

GlobalMaxPool::GlobalMaxPool()
    : Lambda([](const Tensor& x) {
        const Tensor all = positions_of("GlobalMaxPool", x);
        return all.shape()[1] == 0 ? sum(all, 1) : max(all, 1);
      }) {}

GlobalAveragePool::GlobalAveragePool()
    : Lambda([](const Tensor& x) {
        const Tensor all = positions_of("GlobalAveragePool", x);
        return all.shape()[1] == 0 ? sum(all, 1) : mean(all, 1);
      }) {}

UpSampling1D::UpSampling1D(std::int64_t size)
    : Lambda([size = at_least_one("UpSampling1D", "as size", size)](const Tensor& x) {
        require_shape(x.rank() == 3, "UpSampling1D", x, "[batch, time, channels]");
        return repeat(x, size, 1);
      }) {}

UpSampling2D::UpSampling2D(Size2D size, const UpSampling2DOptions& options)
    : Lambda(enlarging("UpSampling2D", {size.height, size.width}, options.interpolation,
                       "[batch, height, width, channels]")) {}

UpSampling3D::UpSampling3D(Size3D size, const UpSampling2DOptions& options)
    : Lambda(enlarging("UpSampling3D", {size.depth, size.height, size.width}, options.interpolation,
                       "[batch, depth, height, width, channels]")) {}

Resizing::Resizing(const Shape& size, const InterpolateOptions& options)
    : Lambda([=](const Tensor& x) { return interpolate(x, size, options); }) {
  describe(text("{}", size));
}

}  // namespace tare::nn
