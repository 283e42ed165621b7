// Metrics, such as accuracy and AUC. A metric accumulates sums over batches and devices, and computes its
// value from those sums at the end, so the value does not depend on the batch size. Metrics skip padding and
// ignored targets, and do not use sample weights.
//
//   nn::Metric bias("bias", [](const Tensor& guess, const Tensor& target) { return guess - target; });
//   double area = nn::auc(logits, labels);
#pragma once

#include <tare/nn/losses.h>

namespace tare::nn {

/// A named metric. Any Loss converts to a Metric, and so does any function of (prediction, target) that
/// returns one value per sample or token. The metric is then the mean of those values. For a metric that is
/// not a mean, provide a Tally and a Finish function.
class TARE_API Metric {
 public:
  /// Computes a vector of sums over one batch, counting only the targets where `mask` is true. `mask` is a
  /// bool tensor over one or more leading axes of the target. The target holds 0 wherever `mask` is false.
  using Tally = std::function<Tensor(const Tensor& prediction, const Tensor& target, const Tensor& mask)>;
  /// Computes the metric's value from the sums of all batches.
  using Finish = std::function<double(const std::vector<double>& sums)>;

  /// Creates a metric that adds up the results of `tally` over all batches, and passes the totals to
  /// `finish`.
  Metric(std::string name, Tally tally, Finish finish);
  /// Creates a metric that is the mean of a loss over all samples or tokens.
  Metric(const Loss& values);
  /// Creates a metric that is the mean of `function`, which returns one value per sample or token.
  template <Scoring F>
  Metric(std::string name, F function) : Metric(Loss(std::move(name), std::move(function))) {}
  /// Creates a metric named "custom" that is the mean of `function`.
  template <Scoring F>
  Metric(F function) : Metric(Loss(std::move(function))) {}

  /// Returns the name under which the metric appears in Scores.
  const std::string& name() const { return name_; }
  /// Returns the sums of one batch, as float64 on the batch's device. Padding is always skipped, and `mask`,
  /// such as the result of Loss::mask(), can exclude further targets. On a replica, the sums cover only that
  /// replica's samples.
  Tensor tally(const Tensor& prediction, const Tensor& target, const Tensor& mask = {}) const;
  /// Returns the metric's value, given the totals of tally() over all batches.
  double result(const std::vector<double>& sums) const { return finish_(sums); }
  /// Returns a copy of this metric that interprets predictions as `kind`, for example as probabilities.
  /// Trainer uses it to make its metrics agree with its loss.
  Metric for_outputs(OutputKind kind) const;

  /// Returns the metric's value for a single batch.
  double operator()(const Tensor& prediction, const Tensor& target) const;

 protected:
  /// Creates a metric whose Tally depends on the kind of the model's outputs.
  Metric(std::string name, std::function<Tally(OutputKind)> tally_for, Finish finish);

 private:
  std::string name_;
  std::function<Tally(OutputKind)> tally_for_;
  Tally tally_;
  Finish finish_;
};

/// The fraction of predictions whose highest-scoring class is the target class. Predictions have the shape
/// `[..., classes]`. The targets are class indices, or probabilities whose largest entry gives the class.
///
/// Tied classes share the credit, and NaN counts as wrong. If there is a single score per target, this metric
/// computes `binary_accuracy` instead.
TARE_API extern const Metric accuracy;
/// Returns a metric for the fraction of predictions that have the target class among their `k` highest
/// scores. If the target class ties with others, its credit is the chance that a random tie-break would put
/// it in the top `k`. The metric's name is "top_5_accuracy" for a `k` of 5.
TARE_API Metric top_k_accuracy(std::int64_t k = 5);
/// The exponential of the mean cross-entropy. Predictions are logits, unless the Trainer's loss takes
/// probabilities.
TARE_API extern const Metric perplexity;

/// Options for MeanIoU.
struct MeanIoUOptions {
  /// Skips the targets with this class index. In a Trainer, the loss's `ignore_class` is skipped too.
  std::optional<std::int64_t> ignore_class = {};
  std::optional<std::string> name = {};  ///< The name of the score. The default is "mean_iou".
};

/// Mean intersection over union, for segmentation. Predictions have the shape `[..., classes]`, and targets
/// are class indices or probabilities.
///
/// Each class's IoU is computed over the whole data set. The result is the mean over the classes that occur
/// in the predictions or the targets.
struct TARE_API MeanIoU : Metric {
  explicit MeanIoU(const MeanIoUOptions& options = {});
};

/// Options for BinaryAccuracy, Precision, Recall and BinaryIoU. These metrics take a prediction and a target
/// of 0 or 1 for each element.
struct BinaryMetricOptions {
  double threshold = 0.5;  ///< A prediction is positive if its probability is above this value.
  /// Whether the predictions are logits rather than probabilities. In a Trainer whose loss takes
  /// probabilities, the metric takes probabilities too; see OutputKind.
  bool from_logits = true;
  std::optional<std::string> name = {};  ///< Replaces the default name of the score.
};

/// The fraction of binary predictions that are correct.
struct TARE_API BinaryAccuracy : Metric {
  explicit BinaryAccuracy(const BinaryMetricOptions& options = {});
};

/// The fraction of predicted positives that are truly positive, or 0 if nothing is predicted positive.
struct TARE_API Precision : Metric {
  explicit Precision(const BinaryMetricOptions& options = {});
};

/// The fraction of positive targets that are predicted positive, or 0 if no target is positive.
struct TARE_API Recall : Metric {
  explicit Recall(const BinaryMetricOptions& options = {});
};

/// The intersection over union of the predicted positives and the positive targets, or 0 if there are
/// neither.
struct TARE_API BinaryIoU : Metric {
  explicit BinaryIoU(const BinaryMetricOptions& options = {});
};

/// Options for AUC.
struct AUCOptions {
  /// The number of thresholds that approximate the curve. They are spaced logarithmically over the logits, so
  /// confident predictions stay distinct. With the default, two logits can tie only if they are within 0.2%
  /// of each other, or within 2e-6 near zero.
  std::int64_t num_thresholds = 16385;
  /// Whether the predictions are logits rather than probabilities. In a Trainer whose loss takes
  /// probabilities, the metric takes probabilities too; see OutputKind.
  bool from_logits = true;
  std::optional<std::string> name = {};  ///< The name of the score. The default is "auc".
};

/// The area under the ROC curve of a binary classifier, or 0 if the targets hold only one class.
struct TARE_API AUC : Metric {
  explicit AUC(const AUCOptions& options = {});
};

/// BinaryAccuracy, Precision, Recall, AUC, MeanIoU and BinaryIoU with their default options. Any loss, such
/// as nn::mae, can also be used as a metric.
TARE_API extern const Metric binary_accuracy, precision, recall, auc, mean_iou, binary_iou;

}  // namespace tare::nn
