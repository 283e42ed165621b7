// Metric, and the standard metrics.
#include <tare/core/autograd.h>
#include <tare/nn/metrics.h>
#include <tare/ops/assemble.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include <cmath>

#include "base/fail.h"
#include "index/lookup.h"
#include "model/context.h"
#include "replica/samples.h"
#include "replicas/across.h"
#include "scoring/counting.h"
#include "scoring/loss_parts.h"
#include "scoring/probabilities.h"
#include "select/select.h"
#include "sequence/padding.h"
#include "tensor/impl.h"
#include "tensor/precision.h"

namespace tare::nn {
namespace {

double first_over_second(const std::vector<double>& sums) { return ratio(sums.at(0), sums.at(1)); }

Metric::Tally mean_of(const Loss& values) {
  return [values](const Tensor& prediction, const Tensor& target, const Tensor& mask) {
    const Tensor each = values(prediction, target);
    const Tensor counts =
        mask_for(each, intersection(mask, values.mask(prediction, target)), prediction, target);
    return Counted(values.name(), each, counts, {}, target.shape()[0]).sums();
  };
}

/// Returns the target's class numbers, for a prediction of [..., classes].
Tensor classes_of(std::string_view metric, const Tensor& prediction, const Tensor& target) {
  if (prediction.rank() > 1 && target.shape() == prediction.shape()) return argmax(target, -1);
  if (prediction.rank() == 0 || target.shape() != prediction.shape().slice(0, prediction.rank() - 1)) {
    fail<ShapeError>("{}: got predictions of {} and targets of {}, expected [..., classes] and [...]", metric,
                     prediction.shape(), target.shape());
  }
  return target;
}

bool are_probabilities(OutputKind kind) {
  return kind == OutputKind::class_probabilities || kind == OutputKind::binary_probabilities;
}

bool are_logits(const Tensor& prediction, OutputKind kind, bool from_logits) {
  if (!from_logits || are_probabilities(kind) || kind == OutputKind::values) return false;
  return kind != OutputKind::unknown || TensorImpl::of(prediction).squashed_by.empty();
}

/// Returns whether each score is above the probability `threshold`. A NaN always counts as the wrong answer.
Tensor positives(std::string_view metric, const Tensor& prediction, const Tensor& target, OutputKind kind,
                 const BinaryMetricOptions& options) {
  require_same_shape(metric, prediction, target);
  const double p = options.threshold;
  const Tensor said = prediction.to(float64) >
                      (are_logits(prediction, kind, options.from_logits) ? std::log(p / (1 - p)) : p);
  return logical_or(said, logical_and(prediction != prediction, target <= 0.5));
}

/// Returns the score of the target class in each row of [..., classes], with the shape [..., 1].
Tensor own_scores(std::string_view metric, const Tensor& prediction, const Tensor& target) {
  return take_along_axis(prediction, expand_dims(classes_of(metric, prediction, target).to(int64), -1), -1);
}

/// Returns a tally of true positives, false positives, false negatives and true negatives, in that order.
auto confusion(std::string_view metric, const BinaryMetricOptions& options) {
  if (!(options.threshold >= 0 && options.threshold <= 1))
    fail<ValueError>("{}: got a threshold of {}, expected 0 to 1", metric, options.threshold);
  return [=](OutputKind kind) -> Metric::Tally {
    return [=](const Tensor& prediction, const Tensor& target, const Tensor& mask) {
      const PaddingIgnored padding_ignored;
      const Tensor said = positives(metric, prediction, target, kind, options);
      const Tensor truth = target > 0.5;
      const auto count = [&](bool a, bool b) {
        return sum(intersection(mask, logical_and(said == a, truth == b)));
      };
      return stack({count(true, true), count(true, false), count(false, true), count(false, false)});
    };
  };
}

/// Returns a tally of two histograms of the scores, for the negatives and then the positives. Evenly spaced
/// probabilities would put all confident scores in one bin, so the thresholds are evenly spaced in the
/// logarithm of the logit's magnitude, from `finest` to `largest`.
auto histograms(const AUCOptions& options) {
  if (options.num_thresholds < 2)
    fail<ValueError>("auc: got {} thresholds, expected at least 2", options.num_thresholds);
  return [bins = options.num_thresholds - 1,
          from_logits = options.from_logits](OutputKind kind) -> Metric::Tally {
    return [=](const Tensor& prediction, const Tensor& target, const Tensor& mask) {
      const AxesIgnored axes_ignored;
      constexpr double finest = 0x1p-10, largest = 0x1p14;
      require_same_shape("auc", prediction, target);
      // Only the order of the scores matters, so values of any range can be treated as logits.
      const OutputKind stated = kind == OutputKind::values ? OutputKind::unknown : kind;
      const Tensor logits =
          (are_logits(prediction, stated, from_logits) ? prediction : binary_logits("auc", prediction))
              .to(float64);
      const Tensor level = sign(logits) * log1p(abs(logits) / finest) / std::log1p(largest / finest);
      const Tensor place =
          where(isnan(level), where(target > 0.5, -1.0, 1.0).to(float64), level);  // NaN ranks worst.
      const Tensor bin = clip(floor((place + 1) * (static_cast<double>(bins) / 2)), 0, bins - 1).to(int64);
      const Tensor counts = broadcast_to(leading(mask, target.rank()), target.shape()).to(float64);
      return scatter_add(zeros({2 * bins}, like(counts)), flatten(bin + (target > 0.5) * bins),
                         flatten(counts), 0);
    };
  };
}

/// Returns the probability that a positive scores above a negative. Scores in the same bin count as a tie.
double area_under_curve(const std::vector<double>& sums) {
  double pairs = 0;
  double negatives = 0;
  double positives = 0;
  for (std::size_t bin = 0, bins = sums.size() / 2; bin < bins; ++bin) {
    pairs += sums[bins + bin] * (negatives + sums[bin] / 2);
    negatives += sums[bin];
    positives += sums[bins + bin];
  }
  return ratio(pairs, negatives * positives);
}

Tensor hits(const Tensor& prediction, const Tensor& target, OutputKind kind) {
  // A padded target of [batch, n] may be one-hot, so its second axis counts as time only under a binary loss.
  const bool is_binary = kind == OutputKind::binary_logits || kind == OutputKind::binary_probabilities;
  const bool has_time = prediction.lengths().defined() || (is_binary && target.lengths().defined());
  const bool is_one_score = prediction.rank() <= (has_time ? 2 : 1) || prediction.shape()[-1] == 1;
  const bool picks_a_position = kind == OutputKind::class_logits || kind == OutputKind::class_probabilities;
  if (is_one_score &&
      ((prediction.shape() == target.shape() && !picks_a_position) || prediction.shape()[-1] == 1))
    return positives("accuracy", prediction, target, kind, {}) == (target > 0.5);
  if (!has_time && !picks_a_position && prediction.shape() == target.shape() && target.rank() == 2 &&
      target.lengths().defined()) {
    require_none("accuracy",
                 "a padded target is shorter than the scores, so it is not one-hot; use binary_accuracy for "
                 "a label at each step.",
                 target.lengths() < target.shape()[1]);
  }
  // This is top_k_accuracy(1) in a single pass. Classes that tie share the credit, and a higher score or a
  // NaN leaves none.
  const Tensor scores = is_floating(prediction.dtype()) ? prediction : prediction.to(float64);
  const Tensor own = own_scores("accuracy", scores, target);
  const Tensor rivals = where(scores <= own, (scores == own).to(scores.dtype()), HUGE_VAL);
  return 1 / sum(rivals, -1).to(float64);
}

struct Accuracy : Metric {
  Accuracy()
      : Metric(
            "accuracy",
            [](OutputKind kind) {
              return mean_of(Loss("accuracy", [kind](const Tensor& prediction, const Tensor& target) {
                return hits(prediction, target, kind);
              }));
            },
            first_over_second) {}
};

struct Perplexity : Metric {
  Perplexity()
      : Metric(
            "perplexity",
            [](OutputKind kind) { return mean_of(CrossEntropy({.from_logits = !are_probabilities(kind)})); },
            [](const std::vector<double>& sums) { return std::exp(first_over_second(sums)); }) {}
};

}  // namespace

Metric::Metric(std::string name, Tally tally, Finish finish)
    : name_(std::move(name)), tally_(std::move(tally)), finish_(std::move(finish)) {}

Metric::Metric(std::string name, std::function<Tally(OutputKind)> tally_for, Finish finish)
    : Metric(std::move(name), tally_for(OutputKind::unknown), std::move(finish)) {
  tally_for_ = std::move(tally_for);
}

Metric Metric::for_outputs(OutputKind kind) const {
  Metric adapted = *this;
  if (tally_for_) adapted.tally_ = tally_for_(kind);
  return adapted;
}

Metric::Metric(const Loss& values) : Metric(values.name(), mean_of(values), first_over_second) {}

Tensor Metric::tally(const Tensor& prediction, const Tensor& target, const Tensor& mask) const {
  if (target.rank() == 0)
    fail<ShapeError>("{}: got a target of {}, expected samples along a first axis", name_, target.shape());
  const NoGrad no_grad;
  const WithinShard within_shard;
  detail::note_call(tally_.target_type());
  const Tensor counts = intersection(intersection(mask, used_rows(target)), padding_mask(prediction, target));
  return flatten(tally_(raised(prediction), zeroed(target, counts),
                        counts.defined() ? counts : ones({target.shape()[0]}, {boolean, target.device()})))
      .to(float64);
}

double Metric::operator()(const Tensor& prediction, const Tensor& target) const {
  return result(sum_over_replicas(tally(prediction, target)).to_vector<double>());
}

const Metric accuracy = Accuracy();

Metric top_k_accuracy(std::int64_t k) {
  if (k < 1) fail<ValueError>("top_k_accuracy: got a k of {}, expected at least 1", k);
  return {text("top_{}_accuracy", k), [k](const Tensor& prediction, const Tensor& target) {
            const Tensor own = own_scores("top_k_accuracy", prediction, target);
            const Tensor above = sum(logical_not(prediction <= own), -1);  // A NaN counts as a higher score.
            const Tensor tied = sum(prediction == own, -1);
            return where(tied > 0, clip((k - above).to(float64) / tied, 0, 1), 0);
          }};
}

const Metric perplexity = Perplexity();

BinaryAccuracy::BinaryAccuracy(const BinaryMetricOptions& options)
    : Metric(options.name.value_or("binary_accuracy"), confusion("binary_accuracy", options),
             [](const auto& n) { return ratio(n[0] + n[3], n[0] + n[1] + n[2] + n[3]); }) {}
Precision::Precision(const BinaryMetricOptions& options)
    : Metric(options.name.value_or("precision"), confusion("precision", options),
             [](const auto& n) { return ratio(n[0], n[0] + n[1]); }) {}
Recall::Recall(const BinaryMetricOptions& options)
    : Metric(options.name.value_or("recall"), confusion("recall", options),
             [](const auto& n) { return ratio(n[0], n[0] + n[2]); }) {}
BinaryIoU::BinaryIoU(const BinaryMetricOptions& options)
    : Metric(options.name.value_or("binary_iou"), confusion("binary_iou", options),
             [](const auto& n) { return ratio(n[0], n[0] + n[1] + n[2]); }) {}

AUC::AUC(const AUCOptions& options)
    : Metric(options.name.value_or("auc"), histograms(options), area_under_curve) {}

const Metric binary_accuracy = BinaryAccuracy();
const Metric precision = Precision();
const Metric recall = Recall();
const Metric auc = AUC();
const Metric mean_iou = MeanIoU();
const Metric binary_iou = BinaryIoU();

}  // namespace tare::nn
