// Dice and focal losses, for very imbalanced classes, and the mean IoU metric.
#include <tare/nn/metrics.h>
#include <tare/ops/assemble.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/softmax.h>

#include <numeric>

#include "dispatch/elementwise.h"
#include "index/lookup.h"
#include "scoring/counting.h"
#include "scoring/loss_parts.h"
#include "scoring/probabilities.h"
#include "sequence/padding.h"

namespace tare::nn {
namespace {

double not_negative(std::string_view loss, std::string_view what, double value) {
  if (!(value >= 0 && std::isfinite(value)))
    fail<ValueError>("{}: got a {} of {}, expected at least 0", loss, what, value);
  return value;
}

/// Returns `error` to the power `gamma`. The lower bound keeps the gradient finite for a power below 1.
Tensor focus(const Tensor& error, double gamma) {
  return gamma == 2 ? square(error) : pow(maximum(error, 1e-30), gamma);
}

/// Whether `target` has a probability for each class, and not class numbers.
bool is_distribution(std::string_view loss, const Tensor& prediction, const Tensor& target) {
  if (prediction.rank() < 2 || prediction.shape()[-1] < 2) {
    fail<ShapeError>(
        "{}: got predictions of {}, expected [batch, ..., classes]; for a single logit, use the binary "
        "version",
        loss, prediction.shape());
  }
  if (target.shape() == prediction.shape()) return true;
  if (target.shape() != prediction.shape().slice(0, prediction.rank() - 1)) {
    fail<ShapeError>("{}: got predictions of {} and targets of {}, expected [..., classes] and [...]", loss,
                     prediction.shape(), target.shape());
  }
  require_integers(loss, "labels", target.dtype());
  return false;
}

/// Returns the Dice loss, reduced over the axes from 1 up to but excluding `end`.
Tensor dice_of(const Tensor& probabilities, const Tensor& target, int end, double smooth) {
  std::vector<int> axes(end - 1);
  std::iota(axes.begin(), axes.end(), 1);
  const Tensor both = sum(probabilities + target, axes) + smooth;
  // With nothing predicted and nothing to find, the prediction is right.
  return where(both == 0, 0,
               1 - (2 * sum(probabilities * target, axes) + smooth) / where(both == 0, 1, both));
}

Tensor wide_probabilities(std::string_view loss, const Tensor& prediction, bool from_logits,
                          Tensor (*squash)(const Tensor&)) {
  require_floating(loss, prediction.dtype());
  Tensor wide = prediction.to(compute_type(prediction.dtype()));
  if (from_logits) return squash(unsquashed(loss, wide));
  require_probabilities(loss, "a prediction is outside 0 to 1, but from_logits is false.", wide);
  return wide;
}

constexpr std::string_view bad_target = "a target is outside 0 to 1; masks must hold 0 and 1, not 0 and 255.";

auto categorical_dice(const DiceOptions& options) {
  return [options, smooth = not_negative("dice", "smooth", options.smooth)](const Tensor& prediction,
                                                                            const Tensor& target) {
    const bool is_soft = is_distribution("dice", prediction, target);
    if (is_soft && options.ignore_class)
      fail<ValueError>("dice: ignore_class needs class numbers, but got probabilities");
    if (is_soft) require_probabilities("dice", bad_target, target);
    Tensor p = wide_probabilities("dice", prediction, options.from_logits,
                                  [](const Tensor& x) { return tare::softmax(x); });
    const Tensor counts = options.ignore_class ? target != *options.ignore_class : Tensor();
    const Tensor wanted =
        is_soft ? target.to(p.dtype()) : one_hot(zeroed(target, counts), p.shape()[-1], p.dtype());
    return mean(dice_of(zeroed(p, counts), zeroed(wanted, counts), p.rank() - 1, smooth), -1)
        .to(prediction.dtype());
  };
}

auto binary_dice(const DiceOptions& options) {
  return [options, smooth = not_negative("binary_dice", "smooth", options.smooth)](const Tensor& prediction,
                                                                                   const Tensor& target) {
    require_same_shape("binary_dice", prediction, target);
    if (prediction.rank() < 2)
      fail<ShapeError>("binary_dice: got predictions of {}, expected [batch, ...]", prediction.shape());
    const Tensor counts = options.ignore_class ? target != *options.ignore_class : Tensor(),
                 wanted = zeroed(target, counts);
    require_probabilities("binary_dice", bad_target, wanted);
    const Tensor p = wide_probabilities("binary_dice", prediction, options.from_logits, tare::sigmoid);
    return dice_of(zeroed(p, counts), wanted.to(p.dtype()), p.rank(), smooth).to(prediction.dtype());
  };
}

auto categorical_focal(const FocalLossOptions& options) {
  return [options, gamma = not_negative("focal_loss", "gamma", options.gamma)](const Tensor& prediction,
                                                                               const Tensor& target) {
    const bool is_soft = is_distribution("focal_loss", prediction, target);
    if (is_soft && options.ignore_class)
      fail<ValueError>("focal_loss: ignore_class needs class numbers, but got probabilities");
    const Tensor logits = options.from_logits ? unsquashed("focal_loss", prediction)
                                              : categorical_logits("focal_loss", prediction);
    const auto focused = [&](const Tensor& surprise) { return focus(-expm1(-surprise), gamma) * surprise; };
    if (!is_soft) return focused(tare::cross_entropy(logits, target));
    return sum(target.to(logits.dtype()) * focused(where(target == 0, 0, -tare::log_softmax(logits))), -1);
  };
}

auto binary_focal(const BinaryFocalLossOptions& options) {
  if (!(options.alpha.value_or(0) >= 0 && options.alpha.value_or(0) <= 1))
    fail<ValueError>("binary_focal_loss: got an alpha of {}, expected 0 to 1", *options.alpha);
  return elementwise("binary_focal_loss", [options,
                                           gamma = not_negative("binary_focal_loss", "gamma", options.gamma)](
                                              const Tensor& prediction, const Tensor& target) {
    require_probabilities("binary_focal_loss", bad_target, target);
    const Tensor logits = options.from_logits ? unsquashed("binary_focal_loss", prediction)
                                              : binary_logits("binary_focal_loss", prediction);
    const Tensor error = target * tare::sigmoid(-logits) + (1 - target) * tare::sigmoid(logits);
    const Tensor losses = focus(error, gamma) * tare::binary_cross_entropy(logits, target);
    return options.alpha ? losses * (*options.alpha * target + (1 - *options.alpha) * (1 - target)) : losses;
  });
}

/// Returns a tally with two counts for each class: first the intersections, then the predicted plus the true
/// positions.
Metric::Tally overlaps(std::optional<std::int64_t> ignore_class) {
  return [=](const Tensor& prediction, const Tensor& target, const Tensor& mask) {
    const AxesIgnored axes_ignored;
    const Tensor given =
        is_distribution("mean_iou", prediction, target) ? argmax(target, -1) : target.to(int64);
    const Tensor counts = intersection(mask, ignore_class ? given != *ignore_class : Tensor());
    const std::int64_t classes = prediction.shape()[-1];
    const Tensor truth = flatten(zeroed(given, counts)), said = flatten(argmax(prediction, -1));
    require_below("mean_iou",
                  "a label is outside the range of the predicted classes; to leave it out, use "
                  "nn::MeanIoU({.ignore_class = ...}).",
                  truth, classes);
    const Tensor each = flatten(broadcast_to(leading(counts, given.rank()), given.shape())).to(float64);
    const Tensor none = zeros({classes}, like(each));
    const Tensor is_right = logical_and(said == truth, logical_not(flatten(any(isnan(prediction), -1))));
    return concat({scatter_add(none, truth, each * is_right, 0),
                   scatter_add(scatter_add(none, truth, each, 0), said, each, 0)});
  };
}

double mean_overlap(const std::vector<double>& sums) {
  double total = 0, present = 0;
  for (std::size_t i = 0, classes = sums.size() / 2; i < classes; ++i) {
    total += ratio(sums[i], sums[classes + i] - sums[i]);
    present += sums[classes + i] > 0 ? 1 : 0;
  }
  return ratio(total, present);
}

std::string ignoring(const std::optional<std::int64_t>& ignore_class) {
  return ignore_class ? text(" ignoring {}", *ignore_class) : "";
}

}  // namespace

Dice::Dice(const DiceOptions& options) : Loss("dice", categorical_dice(options), options.ignore_class) {
  describe(text(" smoothed by {}{}", options.smooth, ignoring(options.ignore_class)),
           options.from_logits ? OutputKind::class_logits : OutputKind::class_probabilities);
  show_ignored_targets();
}

BinaryDice::BinaryDice(const DiceOptions& options)
    : Loss("binary_dice", binary_dice(options), options.ignore_class) {
  describe(text(" smoothed by {}{}", options.smooth, ignoring(options.ignore_class)),
           options.from_logits ? OutputKind::binary_logits : OutputKind::binary_probabilities);
  show_ignored_targets();
}

FocalLoss::FocalLoss(const FocalLossOptions& options)
    : Loss("focal_loss", categorical_focal(options), options.ignore_class) {
  describe(text(" with a gamma of {}{}", options.gamma, ignoring(options.ignore_class)),
           options.from_logits ? OutputKind::class_logits : OutputKind::class_probabilities);
}

BinaryFocalLoss::BinaryFocalLoss(const BinaryFocalLossOptions& options)
    : Loss("binary_focal_loss", binary_focal(options)) {
  describe(text(" with a gamma of {}{}", options.gamma,
                options.alpha ? text(" and an alpha of {}", *options.alpha) : ""),
           options.from_logits ? OutputKind::binary_logits : OutputKind::binary_probabilities);
}

MeanIoU::MeanIoU(const MeanIoUOptions& options)
    : Metric(options.name.value_or("mean_iou"), overlaps(options.ignore_class), mean_overlap) {}

}  // namespace tare::nn
