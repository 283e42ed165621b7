// Pooling and upsampling.
#include <tare/nn/convolutions.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include <cmath>

#include "dispatch/elementwise.h"
#include "layers/checks.h"
#include "sequence/padding.h"

namespace tare::nn {
namespace {

/// Sequences or images as [batch, positions, channels].
Tensor positions_of(std::string_view layer, const Tensor& x) {
  require_shape(x.rank() == 3 || x.rank() == 4, layer, x,
                "[batch, time, channels] or [batch, height, width, channels]");
  return reshape(x, {x.shape()[0], x.shape().slice(1, x.rank() - 1).elements(), x.shape()[-1]});
}

Tensor interpolated(const Tensor& x, std::int64_t factor, int axis) {
  const std::int64_t extent = x.shape()[axis];
  const Tensor at =
      clip((arange(extent * factor, {float64, x.device()}) + 0.5) / factor - 0.5, 0, extent - 1);
  const Tensor below = floor(at).to(int64);
  const Tensor share = leading((at - below).to(x.dtype()), x.rank() - axis);
  return take(x, below, axis) * (1 - share) + take(x, minimum(below + 1, extent - 1), axis) * share;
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
    : Lambda([=](const Tensor& x) {
        require_shape(x.rank() == 4, "UpSampling2D", x, "[batch, height, width, channels]");
        require_unpadded("UpSampling2D", x);
        const auto stretch = options.interpolation == Interpolation::nearest ? repeat : interpolated;
        return stretch(stretch(x, size.width, 2), size.height, 1);
      }) {
  at_least_one("UpSampling2D", "as size", std::min(size.height, size.width));
}

}  // namespace tare::nn
