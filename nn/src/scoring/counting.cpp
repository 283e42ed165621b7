#include "scoring/counting.h"

#include <tare/core/autograd.h>
#include <tare/ops/assemble.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include "autograd/node.h"
#include "base/fail.h"
#include "common/logits.h"
#include "dispatch/elementwise.h"
#include "elementwise/apply.h"
#include "model/context.h"
#include "model/omissions.h"
#include "reduce/axes.h"
#include "replica/context.h"
#include "replica/samples.h"
#include "replicas/across.h"
#include "scoring/probabilities.h"
#include "sequence/padding.h"
#include "tensor/axes.h"
#include "tensor/impl.h"
#include "tensor/precision.h"

namespace tare::nn {
namespace {

bool leads(const Tensor& part, const Tensor& whole) {
  return part.rank() <= whole.rank() && part.shape() == whole.shape().slice(0, part.rank());
}

/// Applies `shield` to the prediction, so that an ignored element cannot put a NaN into the gradient, for
/// example through a division by 0. Cross-entropy with class numbers is exempt: it handles this itself, and
/// its logits are too large to copy.
Tensor shielded(const Tensor& prediction, const Tensor& target,
                const std::function<Tensor(const Tensor&)>& shield) {
  if (prediction.shape() != target.shape() && !is_floating(target.dtype())) return prediction;
  Tensor kept = shield(prediction);
  if (kept.is(prediction)) return kept;
  const std::string_view function = TensorImpl::of(kept).squashed_by = TensorImpl::of(prediction).squashed_by;
  const Tensor logits = known_logits(prediction, function);
  return logits.defined() ? with_logits(kept, shield(logits)) : kept;
}

/// Returns the prediction unchanged, but zeroes non-finite gradients where `mask` is false. This is for a
/// prediction that may or may not run along the target's padded axis.
Tensor with_finite_gradient(const Tensor& prediction, const Tensor& mask) {
  if (!needs_grad(prediction) || !leads(mask, prediction)) return prediction;
  const Tensor same = with_labels(alias(prediction, spec_of(prediction)), labels_of(prediction));
  return note_gradient("mask", prediction, same,
                       [real = Saved(leading(mask, prediction.rank()))](const Tensor& g) {
                         return where(logical_or(real.get(), isfinite(g)), g, 0);
                       });
}

/// Combining a prediction of [batch, 1] with a target of [batch] would broadcast to [batch, batch], and
/// compare every sample with every other. A loss may still reshape one of them itself, or compare a tensor
/// with its own transpose.
void require_paired_samples(const std::string& loss, const Shape& prediction, const Shape& target,
                            const Tensors& operands) {
  for (const Tensor& a : operands) {
    for (const Tensor& b : operands) {
      if (a.shape() != prediction || b.shape() != target ||
          TensorImpl::of(a).storage == TensorImpl::of(b).storage)
        continue;
      fail<ShapeError>(
          "{}: it broadcasts a prediction of {} against a target of {}, which would compare every sample "
          "with every other; give both the same shape, with expand_dims() or squeeze()",
          loss, prediction, target);
    }
  }
}

bool differ_by_last_axis_of_one(const Shape& a, const Shape& b) {
  const auto& [shorter, longer] = a.rank() < b.rank() ? std::tie(a, b) : std::tie(b, a);
  return longer.rank() == shorter.rank() + 1 && longer[-1] == 1 &&
         longer.slice(0, shorter.rank()) == shorter && a.elements() > 1;
}

}  // namespace

Tensor weighted(const Tensor& values, const Tensor& weights) {
  // Only trainable weights need the values where the weight is 0. Inspecting the values makes the gradient
  // depend on the loss, which rules out computing the logits in chunks.
  const Tensor counts = needs_grad(weights) ? logical_or(weights != 0, isfinite(values)) : weights != 0;
  return where(counts, values, 0) * weights;
}

Tensor padding_mask(const Tensor& prediction, const Tensor& target) {
  Tensor own = target.lengths().defined() ? sequence_mask(target) : Tensor();
  if (!prediction.lengths().defined() || prediction.lengths().is(target.lengths())) return own;
  const Tensor other = sequence_mask(prediction);
  return leads(other, target) ? intersection(own, other) : own;
}

Tensor mask_for(const Tensor& values, const Tensor& mask, const Tensor& prediction, const Tensor& target) {
  const bool is_of_padding = prediction.lengths().defined() || target.lengths().defined();
  return mask.defined() && mask.rank() > 1 && is_of_padding && !values.lengths().defined() ? Tensor() : mask;
}

Tensor intersection(const Tensor& a, const Tensor& b) {
  if (!a.defined() || !b.defined()) return a.defined() ? a : b;
  const int rank = std::max(a.rank(), b.rank());
  return logical_and(leading(a, rank), leading(b, rank));
}

Tensor zeroed(const Tensor& x, const Tensor& mask) {
  return mask.defined() && leads(mask, x) ? where(leading(mask, x.rank()), x, false) : x;
}

Counted::Counted(const std::string& name, Tensor values, const Tensor& mask, const Tensor& weights,
                 std::int64_t samples) {
  const WithinShard within_shard;
  Tensor real = mask.defined() && leads(mask, values) ? leading(mask, values.rank()) : Tensor();
  const bool covers_padding =
      real.defined() && mask.rank() > 1 && values.lengths().defined() && labels_of(values).padded.size() == 1;
  if (!covers_padding) real = intersection(real, real_positions(values));
  const AxesIgnored axes_ignored;
  // A scalar that differs between replicas does not describe the whole batch, so it is rejected.
  if (values.rank() == 0 && !weights.defined() && !is_from_shard(values))
    values = broadcast_to(values, {samples});
  if (values.rank() == 0 || values.shape()[0] != samples) {
    fail<ShapeError>(
        "{}: it returned values of shape {} for a batch of {}, expected one for each sample or token", name,
        values.shape(), samples);
  }
  elements = values.elements();
  if (!is_floating(values.dtype())) values = values.to(float64);
  values = values.to(compute_type(values.dtype()));  // A 16-bit sum could overflow.
  if (weights.defined()) {
    if (!leads(weights, values)) {
      fail<ShapeError>("{}: got weights of {} for values of {}, expected the same leading axes", name,
                       weights.shape(), values.shape());
    }
    values = weighted(values, leading(zeroed(weights.to(values.dtype()), mask), values.rank()));
  }
  if (real.defined())
    count = count_of_real(real, values.shape(), ReducedAxes("mean", values.shape(), {}), {});
  total = sum(real.defined() ? where(real, values, false) : values);
}

Tensor Counted::share() const {
  const WithinShard within_shard;
  if (count.defined()) return total / of_whole_batch([&] { return maximum(sum_over_replicas(count), 1); });
  const std::int64_t whole =
      of_whole_batch([&] { return total_over_replicas("the count of a mean", elements); });
  return total / std::max<std::int64_t>(whole, 1);
}

Tensor Counted::sums() const {
  const WithinShard within_shard;
  return stack({total.detach().to(float64),
                count.defined() ? count.to(float64) : full({}, elements, {float64, total.device()})});
}

Tensor Loss::mask(const Tensor& prediction, const Tensor& target) const {
  return intersection(padding_mask(prediction, target), ignore_class_ ? target != *ignore_class_ : Tensor());
}

Tensor Loss::operator()(const Tensor& prediction, const Tensor& target) const {
  if (are_mixed(prediction.dtype(), float32)) return (*this)(raised(prediction), target);
  if (this_call.loss_observer != nullptr) (*this_call.loss_observer)(prediction, output_kind_);
  const WithinShard whole_batch(false);
  const Tensor counts = hides_ignored_ ? mask(prediction, target) : padding_mask(prediction, target);
  const auto shield = [&](const Tensor& x) { return zeroed(x, counts); };
  detail::note_call(function_.target_type());
  const bool is_along_target =
      !target.lengths().defined() || prediction.lengths().defined() || is_built_in(function_.target_type());
  const Tensor given =
      is_along_target ? shielded(prediction, target, shield) : with_finite_gradient(prediction, counts);
  // A nested loss tells what kind the model's outputs are only if it receives them unchanged.
  const LossObserver inner = [&, outer = this_call.loss_observer](const Tensor& x, OutputKind kind) {
    if (outer != nullptr && kind != OutputKind::values &&
        TensorImpl::of(x).storage == TensorImpl::of(given).storage)
      (*outer)(prediction, kind);
  };
  const Scoped observing(this_call.loss_observer, &inner);
  const Tensor values = [&, given_target = shield(target)] {
    const OperandCheck check = [&](const Tensors& operands) {
      require_paired_samples(name_, given.shape(), target.shape(), operands);
    };
    const bool is_at_risk =
        !is_built_in(function_.target_type()) && differ_by_last_axis_of_one(given.shape(), target.shape());
    const Scoped checking(operand_check, is_at_risk ? &check : nullptr);
    return function_(given, given_target);
  }();
  const Tensor own = mask_for(values, counts, prediction, target);
  return own.defined() ? zeroed(values, own) : fill_padding(values);
}

Tensor Loss::mean(const Tensor& prediction, const Tensor& target, const Tensor& weights) const {
  require_no_micro_batch("a loss's mean()", prediction);
  return sum_over_replicas(counted_loss(*this, prediction, target, weights).share());
}

Counted counted_loss(const Loss& loss, const Tensor& prediction, const Tensor& target,
                     const Tensor& weights) {
  // Finite values are kept even at weight 0, because a loss may compare samples with one another.
  const auto shield = [&](const Tensor& x) {
    if (!weights.defined() || !leads(weights, x) || !is_floating(x.dtype())) return x;
    return where(logical_or(isfinite(x), attach_lengths(leading(weights != 0, x.rank()), {})), x, 0);
  };
  const Tensor values = loss(shielded(prediction, target, shield), shield(target));
  const Tensor mask = loss.mask(prediction, target);
  if (values.rank() == 0 && mask.defined() && mask.rank() > 0) {
    fail<ShapeError>(
        "{}: it returned a scalar, from which padding and ignored targets cannot be left out; return a value "
        "for each token",
        loss.name());
  }
  return {loss.name(), values, mask_for(values, mask, prediction, target), weights,
          prediction.rank() > 0 ? prediction.shape()[0] : 1};
}

AddedLosses::AddedLosses() : outer_(std::exchange(this_call.added_losses, this)) {
  forget_omissions(Omission::added_losses);
}
AddedLosses::~AddedLosses() { this_call.added_losses = outer_; }

void add_loss(const Tensor& values) {
  if (this_call.added_losses == nullptr) {
    if (needs_grad(values)) note_omission(Omission::added_losses);
    return;
  }
  if (values.rank() == 0) {
    this_call.added_losses->terms_.push_back(values);
    this_call.added_losses->sums_.emplace_back();
    return;
  }
  const Counted counted("add_loss", values, {}, {}, values.shape()[0]);
  Tensor term = sum_over_replicas(counted.share()), sums = counted.sums();
  if (const MicroBatches* parts = MicroBatches::active(); parts != nullptr && !is_from_shard(values)) {
    const WithinShard within_shard;  // Every micro-batch has all of these values.
    term = term / parts->count();
    sums = sums / parts->count();
  }
  this_call.added_losses->terms_.push_back(term);
  this_call.added_losses->sums_.push_back(sums);
}

}  // namespace tare::nn
