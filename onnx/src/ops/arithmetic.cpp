// Element-wise ops and matrix products whose ONNX semantics differ slightly from Tare's, and random tensors.
#include <tare/nn/functions.h>
#include <tare/ops/matmul.h>
#include <tare/ops/random.h>
#include <tare/ops/view.h>

#include <numbers>

#include "base/fail.h"
#include "dispatch/elementwise.h"
#include "model/omissions.h"
#include "ops/functions.h"

namespace tare::onnx {

Tensor truncated_quotient(const Aligned& x, DType dtype) {
  const Tensor below = floor_divide(x[0], x[1]);
  return where(logical_and(below < 0, remainder(x[0], x[1]) != 0), below + 1, below).to(dtype);
}

// Computes atan(x) iteratively, and each iteration triples the number of correct digits. The gradient flows
// only through the last iteration.
Tensor arc_tangent(const Tensor& x) {
  const Tensor slope = clip(x.to(compute_type(x.dtype())), -1e18, 1e18);
  Tensor angle = std::numbers::pi / 2 * slope / (1 + abs(slope));
  for (int round = 0; round < 4; ++round) {
    angle = angle.detach();
    angle = angle + (slope * cos(angle) - sin(angle)) / (cos(angle) + slope * sin(angle));
  }
  return angle.to(x.dtype());
}

Tensor area_sine(const Tensor& x) {
  const Tensor wide = x.to(compute_type(x.dtype())), size = where(wide < 0, -wide, wide);
  const Tensor small = minimum(size, 1e9), large = maximum(size, 1e9);  // So that neither form overflows.
  const Tensor y = where(size < 1e9, log1p(small + square(small) / (1 + sqrt(1 + square(small)))),
                         log(large) + std::numbers::ln2);
  return where(wide < 0, -y, y).to(x.dtype());
}

Values run_matmul(const Call& call) {
  const Tensor a = call.plain(0), b = call.plain(1);
  return {is_floating(a.dtype()) ? matmul(a, b) : matmul(a.to(float64), b.to(float64)).to(a.dtype())};
}

Values run_mod(const Call& call) {
  const Aligned x = call.aligned(2);
  if (!call.flag("fmod")) return {x.result(remainder(x[0], x[1]))};
  const Tensor size = remainder(abs(x[0].tensor), abs(x[1].tensor));
  return {x.result(where(x[0] < 0, -size, size))};
}

Values run_pow(const Call& call) {
  const Aligned x = call.aligned(1);
  const Tensor& base = x[0].tensor;
  if (x[1].number && x[1].number->as<double>() == 2) return {x.result(square(base))};
  // The exponent may have a different type. The result has the type of the base.
  const DType real = is_floating(base.dtype()) ? base.dtype() : float64;
  const Tensor power = pow(base.to(real), x[1].number ? x[1] : x[1].tensor.to(real));
  if (is_floating(base.dtype())) return {x.result(power)};
  const Tensor whole = round(power);  // An integer power may come out just below the exact value.
  return {x.result(where(abs(power - whole) <= 1e-13 * abs(whole), whole, power).to(base.dtype()))};
}

Values run_clip(const Call& call) {
  const Aligned x = call.aligned(1);
  const auto bound = [&](std::size_t input, std::string_view attribute) -> std::optional<Operand> {
    if (call.has(input)) return x[input];
    return call.node.find(attribute) != nullptr ? std::optional<Operand>(call.real(attribute, 0))
                                                : std::nullopt;
  };
  const std::optional<Operand> low = bound(1, "min"), high = bound(2, "max");
  const Tensor& y = x[0].tensor;
  const auto is = [](const Operand& limit, double value) {
    return limit.number && limit.number->as<double>() == value;
  };
  if (low && high && is(*low, 0) && is(*high, 6) && is_floating(y.dtype())) return {x.result(nn::relu6(y))};
  if (low && high) return {x.result(clip(y, *low, *high))};
  // Unlike maximum(), where() passes the whole gradient to an element that equals the bound.
  return {x.result(low ? where(y < *low, *low, y) : high ? where(y > *high, *high, y) : y)};
}

Values run_gemm(const Call& call) {
  const auto factor = [&](std::size_t input, std::string_view attribute) {
    const Tensor x = call.plain(input);
    return call.flag(attribute) && x.rank() > 1 ? swapaxes(x, -1, -2) : x;
  };
  const auto scaled = [](const Tensor& x, double by) { return by == 1 ? x : x * by; };
  const Tensor product = scaled(matmul(factor(0, "transA"), factor(1, "transB")), call.real("alpha", 1));
  const double beta = call.real("beta", 1);
  return {call.has(2) && beta != 0 ? product + scaled(call.plain(2), beta) : product};
}

Values run_dropout(const Call& call) {
  const double rate = call.has(1) ? call.number(1).as<double>() : call.real("ratio", 0.5);
  // A constant training_mode only records the mode at export, so Tare's own training mode overrides it.
  const bool is_switched = call.has(2) && !call.inputs[2].is_known();
  const bool drops = rate != 0 && (is_switched ? call.number(2).as<bool>() : nn::acts_as_in_training());
  const Value x = call[0];
  if (call.node.outputs.size() < 2) return {drops ? x.with(dropout(x.stored(), rate)) : x};
  const Tensor all = broadcast_to(ones({}, like(x.stored())), x.stored().shape());
  const Tensor factors = drops ? dropout(all, rate) : all;
  return {drops ? x.with(x.stored() * factors) : x, x.with(factors != 0)};
}

Values run_random(const Call& call) {
  const Shape shape = call.has(0) ? call.inputs[0].shape() : Shape(call.integers("shape", {}));
  const TensorOptions options{call.type("dtype", call.has(0) ? call.inputs[0].dtype() : float32),
                              call.device};
  if (call.node.type.starts_with("RandomNormal"))
    return {random_normal(shape, options) * call.real("scale", 1) + call.real("mean", 0)};
  const double low = call.real("low", 0);
  return {random_uniform(shape, options) * (call.real("high", 1) - low) + low};
}

}  // namespace tare::onnx
