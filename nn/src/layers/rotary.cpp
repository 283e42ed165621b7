// Rotary position embeddings.
#include <tare/nn/rotary.h>
#include <tare/ops/assemble.h>
#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include <cmath>

#include "autograd/node.h"
#include "base/fail.h"
#include "tensor/axes.h"
#include "tensor/tracer.h"

namespace tare::nn {
namespace {

/// Rotates each pair of features. With the pairs on an axis of their own, the cosines and sines broadcast to
/// `x`, and the first sine of each pair is already negated. The rotation is therefore one element-wise
/// kernel.
Tensor rotated(const Tensor& x, const Tensor& cosines, const Tensor& sines, bool interleaved) {
  const std::int64_t half = x.shape()[3] / 2;
  const Tensor pairs =
      reshape(x.detach(), join(x.shape().slice(0, 3), interleaved ? Shape{half, 2} : Shape{2, half}));
  const Tensor partners = flip(pairs, interleaved ? 4 : 3);
  const Tensor y = (pairs.to(sines.dtype()) * cosines + partners.to(sines.dtype()) * sines).to(x.dtype());
  return note_gradient("rotary", x, reshape(y, x.shape()),
                       [cosines = Saved(cosines), sines = Saved(sines), interleaved](const Tensor& g) {
                         return rotated(g, cosines.get(), flip(sines.get(), interleaved ? -1 : -2),
                                        interleaved);
                       });
}

}  // namespace

std::vector<double> rotary_frequencies(std::int64_t features, double base) {
  if (features < 2 || features % 2 != 0)
    fail<ValueError>("rotary_frequencies: got {} features, expected an even number", features);
  if (!(base > 0)) fail<ValueError>("rotary_frequencies: got a base of {}, expected one above 0", base);
  std::vector<double> frequencies;
  for (std::int64_t i = 0; i < features; i += 2)
    frequencies.push_back(std::pow(base, -static_cast<double>(i) / static_cast<double>(features)));
  return frequencies;
}

RotaryEmbedding::RotaryEmbedding(const Tensor& positions, const std::vector<double>& frequencies,
                                 const RotaryOptions& options)
    : interleaved_(options.interleaved) {
  if (positions.rank() != 1 && positions.rank() != 2)
    fail<ShapeError>("RotaryEmbedding: got positions of {}, expected [time] or [batch, time]",
                     positions.shape());
  if (options.dtype != float32 && options.dtype != float64)
    fail<TypeError>("RotaryEmbedding: got {} for the angles, expected float32 or float64", options.dtype);
  // Negating the first angle of each pair negates its sine, and leaves its cosine unchanged.
  const std::int64_t half = std::ssize(frequencies);
  std::vector<double> signed_rates(2 * half);
  for (std::int64_t i = 0; i < half; ++i) {
    signed_rates[interleaved_ ? 2 * i : i] = -frequencies[i];
    signed_rates[interleaved_ ? 2 * i + 1 : i + half] = frequencies[i];
  }
  const Tensor rates = eagerly([&] {
    const OwnerScope owner(memory::Kind::data);
    return Tensor::from(signed_rates, interleaved_ ? Shape{half, 2} : Shape{2, half});
  });
  const Tensor angles = reshape(positions.detach(), join(positions.shape(), {1, 1, 1})).to(options.dtype) *
                        rates.to(positions.device()).to(options.dtype);
  cosines_ = cos(angles);
  sines_ = sin(angles);
}

Tensor RotaryEmbedding::operator()(const Tensor& x) const {
  const Shape& own = sines_.shape();
  if (x.rank() != 4 || x.shape()[1] != own[-4] || x.shape()[3] != own[-2] * own[-1] ||
      (own.rank() == 5 && own[0] != 1 && own[0] != x.shape()[0])) {
    fail<ShapeError>("RotaryEmbedding: got {} for positions of {}, expected [batch, {}, heads, {}]",
                     x.shape(), own.slice(0, own.rank() - 3), own[-4], own[-2] * own[-1]);
  }
  return rotated(x, cosines_, sines_, interleaved_);
}

}  // namespace tare::nn
