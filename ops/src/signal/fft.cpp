// fft(), rfft() and their inverses, all built on one complex transform.
#include <tare/ops/assemble.h>
#include <tare/ops/math.h>
#include <tare/ops/signal.h>
#include <tare/ops/view.h>

#include "common/aligned.h"
#include "common/checks.h"
#include "dispatch/elementwise.h"
#include "signal/op.h"

namespace tare {
namespace {

void require_complex(std::string_view op, const Tensor& x) {
  require_floating(op, x.dtype());
  if (x.rank() < 2 || x.shape()[-1] != 2 || x.shape()[-2] == 0) {
    fail<ShapeError>(
        "{}: got the shape {}, expected complex numbers as [..., n, 2], with n at least 1; for real input, "
        "use rfft",
        op, x.shape());
  }
}

Tensor transformed(const Tensor& x, bool is_inverse) {
  const Tensor y = dispatch(Fft(is_inverse), {aligned(x.to(compute_type(x.dtype())))})[0];
  return (is_inverse ? y / x.shape()[-2] : y).to(x.dtype());
}

}  // namespace

Backward Fft::gradient(const Tensors& /*inputs*/, const Tensors& /*outputs*/) const {
  return [op = Fft(!is_inverse)](const Tensors& g) { return dispatch(op, {aligned(g[0])}); };
}

Tensor fft(const Tensor& x) {
  require_complex("fft", x);
  return transformed(x, false);
}

Tensor ifft(const Tensor& x) {
  require_complex("ifft", x);
  return transformed(x, true);
}

Tensor rfft(const Tensor& x) {
  require_floating("rfft", x.dtype());
  if (x.rank() == 0 || x.shape()[-1] == 0)
    fail<ShapeError>("rfft: got the shape {}, expected [..., n] with n at least 1", x.shape());
  std::vector<Margin> imaginary(x.rank() + 1);
  imaginary.back().after = 1;
  return slice(transformed(pad(expand_dims(x, -1), imaginary), false), -2, {.stop = x.shape()[-1] / 2 + 1});
}

Tensor irfft(const Tensor& x, std::optional<std::int64_t> n) {
  require_complex("irfft", x);
  const std::int64_t bins = x.shape()[-2], length = n.value_or(2 * (bins - 1));
  if (length < 1)
    fail<ValueError>("irfft: got a length of {} for {}, expected at least 1", length, x.shape());
  std::vector<Margin> missing(x.rank());
  missing[x.rank() - 2].after = std::max<std::int64_t>(length / 2 + 1 - bins, 0);
  const Tensor half = slice(pad(x, missing), -2, {.stop = length / 2 + 1});
  const Tensors mirrored = split(slice(half, -2, {(length - 1) / 2, 0, -1}), 2, -1);
  return select(transformed(concat({half, concat({mirrored[0], -mirrored[1]}, -1)}, -2), true), -1, 0);
}

}  // namespace tare
