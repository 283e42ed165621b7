// softmax(), log_softmax(), cross_entropy() and their gradients.
#include <tare/ops/softmax.h>
#include <tare/ops/view.h>

#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <array>

#include "autograd/node.h"
#include "autograd/subview.h"
#include "common/checks.h"
#include "common/logits.h"
#include "dispatch/elementwise.h"
#include "sequence/padding.h"
#include "softmax/op.h"
#include "tensor/axes.h"
#include "tensor/impl.h"

namespace tare {
namespace {

using Result = Softmax::Result;

/// Fills the padding with a very negative number. Minus infinity would give NaN for an empty sequence.
Masked masked_logits(const Tensor& x, int axis) {
  return masked_along(x, axis, x.dtype() == float16 ? -6e4 : x.dtype() == float64 ? -1e308 : -3e38);
}

Tensor normalized(const Softmax& op, const Tensor& x, int axis) {
  axis = checked_axis(op.name(), axis, x.shape());
  require_floating(op.name(), x.dtype());
  const auto [logits, real] = masked_logits(x, axis);
  Tensor y = axis == x.rank() - 1 ? dispatch(op, {logits})[0]
                                  : swapaxes(dispatch(op, {swapaxes(logits, axis, -1)})[0], axis, -1);
  return map_axes(op.name(), x, real.defined() ? where(real, y, 0) : y, AxisMap::kept(x.rank()));
}

/// Computes the result of a gradient op with differentiable ops, for second derivatives.
Tensor in_simpler_ops(const Softmax& op, const Tensors& inputs) {
  const DType dtype = inputs[0].dtype();
  const auto wide = [&](int i) { return inputs[i].to(compute_type(dtype)); };
  const auto total = [](const Tensor& x) { return sum(x, -1, {.keepdims = true}); };
  if (op.result != Result::loss_gradient) {
    const Tensor g = wide(0), y = wide(1);
    return (op.result == Result::probabilities_gradient ? y * (g - total(g * y)) : g - exp(y) * total(g))
        .to(dtype);
  }
  const Tensor logits = wide(0), g = expand_dims(wide(2), -1);
  const std::int64_t classes = logits.shape()[-1];
  const Tensor wanted = (1 - op.smoothing) * one_hot(inputs[1], classes, logits.dtype()) +
                        op.smoothing / static_cast<double>(classes);
  // A masked-out row, whose gradient is 0, may hold NaN or infinity.
  return ((softmax(where(logical_or(g != 0, isfinite(logits)), logits, 0)) - wanted) * g).to(dtype);
}

Tensor gradient_by(const Softmax& op, const Tensors& inputs) {
  return creates_graph() ? in_simpler_ops(op, inputs) : dispatch(op, inputs)[0];
}

}  // namespace

std::string_view Softmax::name() const {
  constexpr std::array names = {"softmax",
                                "log_softmax",
                                "softmax_gradient",
                                "log_softmax_gradient",
                                "cross_entropy",
                                "cross_entropy_gradient",
                                "cross_entropy_and_gradient"};
  return names[static_cast<std::size_t>(result)];
}

Specs Softmax::infer(const Specs& inputs) const {
  const TensorSpec& logits = inputs[0];
  require_floating(name(), logits.dtype);
  if (result == Result::loss_and_gradient)
    return {TensorSpec::dense(logits.shape, logits.dtype), TensorSpec::dense(inputs[1].shape, logits.dtype)};
  if (result != Result::loss) return {TensorSpec::dense(logits.shape, logits.dtype)};

  const TensorSpec& labels = inputs[1];
  if (logits.shape.rank() == 0 || logits.shape[-1] == 0) {
    fail<ShapeError>("cross_entropy: got logits of {}, expected [..., classes] with at least one class",
                     logits.shape);
  }
  const Shape rows = logits.shape.slice(0, logits.shape.rank() - 1);
  if (labels.shape != rows) {
    fail<ShapeError>(
        "cross_entropy: got labels of {} for logits of {}, expected one class number for each row, {}{}",
        labels.shape, logits.shape, rows,
        labels.shape == logits.shape ? "; convert one-hot labels with argmax(labels, -1)" : "");
  }
  require_integers(name(), "labels", labels.dtype);
  return {TensorSpec::dense(rows, logits.dtype)};
}

Backward Softmax::gradient(const Tensors& inputs, const Tensors& outputs) const {
  const auto from_result = [&](Result which) {
    return [op = Softmax(which), y = Saved(outputs[0])](const Tensors& g) {
      return Tensors{gradient_by(op, {g[0], y.get()})};
    };
  };
  switch (result) {
    case Result::probabilities: return from_result(Result::probabilities_gradient);
    case Result::log_probabilities: return from_result(Result::log_probabilities_gradient);
    case Result::loss:
      return [op = Softmax(Result::loss_gradient, smoothing), logits = Saved(inputs[0]),
              labels = Saved(inputs[1])](const Tensors& g) {
        return Tensors{gradient_by(op, {logits.get(), labels.get(), g[0]}), {}};
      };
    default: return Op::gradient(inputs, outputs);
  }
}

Tensor softmax(const Tensor& x, int axis) {
  Tensor y = normalized(Softmax(Result::probabilities), x, axis);
  TensorImpl::of(y).squashed_by = "softmax";
  return axis == -1 || axis == x.rank() - 1 ? with_logits(y, x) : y;
}

Tensor log_softmax(const Tensor& x, int axis) {
  return normalized(Softmax(Result::log_probabilities), x, axis);
}

Tensor cross_entropy(const Tensor& logits, const Tensor& labels) {
  return smoothed_cross_entropy(logits, labels, 0);
}

Tensor smoothed_cross_entropy(const Tensor& logits, const Tensor& labels, double smoothing) {
  if (const std::string_view squashed_by = TensorImpl::of(logits).squashed_by; !squashed_by.empty()) {
    fail<ValueError>(
        "cross_entropy: got the output of {0}, expected logits; remove the {0} from the model's last layer",
        squashed_by);
  }
  if (smoothing > 0 && padding_along("cross_entropy", logits, logits.rank() - 1))
    refuse_padding("cross_entropy", logits);
  const Tensor real_classes =
      is_floating(logits.dtype()) ? masked_logits(logits, logits.rank() - 1).values : logits;
  return dispatch(Softmax(Result::loss, smoothing), {real_classes, labels})[0];
}

}  // namespace tare
