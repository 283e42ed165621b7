// Loss functions. A loss takes (prediction, target) and returns one value per sample or token. Tare then
// masks, weights and averages those values, so the result does not depend on padding or on how a batch is
// split.
//
//   nn::CrossEntropy loss({.label_smoothing = 0.1, .ignore_class = -1});
//   loss.mean(model(x), y).backward();
//   nn::Loss quartic = [](const Tensor& guess, const Tensor& target) { return pow(guess - target, 4); };
#pragma once

#include <tare/core/tensor.h>
#include <tare/ops/ctc.h>

#include <functional>
#include <string>

namespace tare::nn {

/// A plain callable that maps (prediction, target) to a tensor, and is not already a Loss or a Metric.
template <class F>
concept Scoring =
    std::is_invocable_r_v<Tensor, const F&, const Tensor&, const Tensor&> && !requires(F f) { f.name(); };

/// How a loss interprets the model's outputs. A Trainer's metrics interpret the outputs in the same way.
enum class OutputKind : std::uint8_t {
  unknown,               ///< Outputs of sigmoid or softmax count as probabilities, and all others as logits.
  class_logits,          ///< One logit per class, along the last axis.
  class_probabilities,   ///< One probability per class, along the last axis.
  binary_logits,         ///< An independent logit in each element.
  binary_probabilities,  ///< An independent probability in each element.
  values,                ///< Values on the same scale as the targets, as for mse.
};

/// A loss function with a name. Any function of (prediction, target) that returns one value per sample or
/// token converts to a Loss.
///
/// A target is masked if it is padding or equals the loss's `ignore_class`. Masked targets contribute
/// nothing, even if the data there is NaN or infinite. For a function of your own, padding is masked only if
/// the padded axis carries through to the values that the function returns.
class TARE_API Loss {
 public:
  /// Creates a named loss that masks the targets equal to `ignore_class`. `function` receives 0 in place of
  /// every masked target.
  template <Scoring F>
  Loss(std::string name, F function, std::optional<std::int64_t> ignore_class = {})
      : name_(std::move(name)), function_(std::move(function)), ignore_class_(ignore_class) {}
  /// Creates a named loss, and tells a Trainer's metrics how to interpret the model's outputs. You do not
  /// need this if `function` passes the outputs unchanged to a built-in classification loss, because the
  /// metrics then follow that loss.
  template <Scoring F>
  Loss(std::string name, F function, OutputKind outputs)
      : name_(std::move(name)), function_(std::move(function)), output_kind_(outputs) {}
  /// Creates a loss named "custom".
  template <Scoring F>
  Loss(F function) : Loss("custom", std::move(function)) {}

  /// Returns the loss's name, such as "cross_entropy".
  const std::string& name() const { return name_; }
  /// Returns a short description of the loss's options, which may be empty. fit() compares it when resuming
  /// from a checkpoint.
  const std::string& settings() const { return settings_; }
  /// Returns how this loss interprets the model's outputs.
  OutputKind output_kind() const { return output_kind_; }

  /// Returns the loss of each sample or token, with 0 where the target is masked.
  Tensor operator()(const Tensor& prediction, const Tensor& target) const;
  /// Returns a bool tensor over the target's leading axes that is true where the target counts. It is false
  /// for `ignore_class`, and for padding according to the lengths of either tensor. Returns an undefined
  /// tensor if nothing can be masked.
  Tensor mask(const Tensor& prediction, const Tensor& target) const;
  /// Returns the mean loss of the batch as a scalar, or 0 if every target is masked.
  ///
  /// The optional `weights` multiply the values along their leading axes. The sum is divided by the number of
  /// unmasked values in the whole batch, not by the sum of the weights. A value with a weight of 0 may be NaN
  /// or infinite.
  Tensor mean(const Tensor& prediction, const Tensor& target, const Tensor& weights = {}) const;

 protected:
  /// Sets what settings() and output_kind() return.
  void describe(std::string settings, OutputKind kind = OutputKind::unknown) {
    settings_ = std::move(settings);
    output_kind_ = kind;
  }
  /// Passes targets that equal `ignore_class` to the function unchanged, instead of as 0. A function that
  /// combines all targets of a sample, as Dice does, needs to see them so that it can skip them itself.
  void show_ignored_targets() { hides_ignored_ = false; }

 private:
  std::string name_, settings_;
  std::function<Tensor(const Tensor&, const Tensor&)> function_;
  std::optional<std::int64_t> ignore_class_;
  OutputKind output_kind_ = OutputKind::unknown;
  bool hides_ignored_ = true;
};

/// Options for CrossEntropy.
struct CrossEntropyOptions {
  /// Whether the predictions are logits rather than probabilities. The default in Keras is false. If this is
  /// true, passing the output of softmax or sigmoid throws a ValueError.
  bool from_logits = true;
  double label_smoothing = 0;  ///< The fraction of each target that is spread evenly over all classes.
  std::optional<std::int64_t> ignore_class = {};  ///< Masks the targets with this class index.
  /// One weight for each class. If a target is a probability distribution, its loss is multiplied by the
  /// expected weight under that distribution. PyTorch instead weights each class's term separately.
  std::vector<double> class_weight = {};
};

/// Categorical cross-entropy, for predictions of shape `[..., classes]`. The targets are either class indices
/// of shape `[...]`, or probabilities of shape `[..., classes]`.
struct TARE_API CrossEntropy : Loss {
  explicit CrossEntropy(const CrossEntropyOptions& options = {});
};

/// Options for FocalLoss.
struct FocalLossOptions {
  double gamma = 2;         ///< The focusing exponent. A value of 0 gives plain cross-entropy.
  bool from_logits = true;  ///< Whether the predictions are logits rather than probabilities.
  std::optional<std::int64_t> ignore_class = {};  ///< Masks the targets with this class index.
};

/// Categorical focal loss, which gives easy samples less weight. It multiplies the cross-entropy by
/// `(1 - p)^gamma`, where `p` is the predicted probability of the true class. Predictions and targets are as
/// for CrossEntropy.
struct TARE_API FocalLoss : Loss {
  explicit FocalLoss(const FocalLossOptions& options = {});
};

/// Options for Dice and BinaryDice.
struct DiceOptions {
  double smooth = 1;        ///< Added to both the numerator and the denominator.
  bool from_logits = true;  ///< Whether the predictions are logits rather than probabilities.
  std::optional<std::int64_t> ignore_class = {};  ///< Skips the positions whose target has this value.
};

/// Dice loss for segmentation. Predictions have the shape `[batch, ..., classes]`, and targets are as for
/// CrossEntropy.
///
/// For each sample and class, it computes `1 - (2 * sum(p * t) + smooth) / (sum(p + t) +
/// smooth)` over all positions, where `p` are the predicted probabilities and `t` the targets. A sample's
/// loss is the mean over the classes.
struct TARE_API Dice : Loss {
  explicit Dice(const DiceOptions& options = {});
};

/// Dice loss for binary segmentation. Each element has a logit and a target between 0 and 1. It applies the
/// formula of Dice to all elements of a sample together.
struct TARE_API BinaryDice : Loss {
  explicit BinaryDice(const DiceOptions& options = {});
};

/// Connectionist temporal classification; see ctc_loss(). It returns one value per sequence, as in Keras.
/// Unlike PyTorch's mean reduction, it does not divide by the length of the transcript. A transcript that is
/// too long for the model's outputs is an error, unless `zero_infinity` is set.
struct TARE_API CTC : Loss {
  explicit CTC(const CtcOptions& options = {});
};

/// Options for BinaryCrossEntropy.
struct BinaryCrossEntropyOptions {
  /// Whether the predictions are logits rather than probabilities. The default in Keras is false.
  bool from_logits = true;
  double label_smoothing = 0;             ///< Moves each target this fraction of the way towards 0.5.
  std::vector<double> class_weight = {};  ///< Two weights, for the terms of class 0 and class 1.
};

/// Binary cross-entropy. The targets may have any type, and must lie between 0 and 1.
///
/// Prediction and target must have the same shape, and are never broadcast. The loss is averaged over the
/// last axis, unless that is the batch axis or the time axis of a padded batch.
struct TARE_API BinaryCrossEntropy : Loss {
  explicit BinaryCrossEntropy(const BinaryCrossEntropyOptions& options = {});
};

/// Options for BinaryFocalLoss.
struct BinaryFocalLossOptions {
  double gamma = 2;  ///< The focusing exponent. Higher values give easy samples less weight.
  /// The weight of class 1; class 0 gets `1 - alpha`. If this is empty, the classes are not weighted.
  std::optional<double> alpha = 0.25;
  bool from_logits = true;  ///< Whether the predictions are logits rather than probabilities.
};

/// Binary focal loss, like `sigmoid_focal_loss` in torchvision. Shapes and averaging are as for
/// BinaryCrossEntropy.
struct TARE_API BinaryFocalLoss : Loss {
  explicit BinaryFocalLoss(const BinaryFocalLossOptions& options = {});
};

/// Options for Huber.
struct HuberOptions {
  double delta = 1;  ///< The size of error at which the loss changes from quadratic to linear.
};

/// Huber loss, which is quadratic for small errors and linear for large ones.
///
/// Prediction and target must have the same shape, and are never broadcast. The loss is averaged over the
/// last axis, unless that is the batch axis or the time axis of a padded batch.
struct TARE_API Huber : Loss {
  explicit Huber(const HuberOptions& options = {});
};

/// CrossEntropy, BinaryCrossEntropy and Huber with their default options, and the mean squared error (`mse`)
/// and mean absolute error (`mae`). For `mse` and `mae`, shapes and averaging are as for Huber.
TARE_API extern const Loss cross_entropy, binary_cross_entropy, mse, mae, huber;

/// Adds a term to the loss of the current training or test step. Call it from a layer's forward(). In a
/// custom step or training loop, an AddedLosses must collect the term.
///
/// If `values` has one value per sample or token, the term is their mean. A scalar is added as it is. Prefer
/// `add_loss(x)` to `add_loss(mean(x))`, because only the first lets Trainer split the step into
/// micro-batches.
TARE_API void add_loss(const Tensor& values);

/// Throws a NonFiniteError if `loss` contains NaN or infinity. In a training loop of your own, call it before
/// the optimizer's step.
///
/// It never waits for the device, so it works in a compiled step. On a GPU, the error is thrown when the host
/// next reads a result, and all updates are skipped until then.
TARE_API void check_finite(const Tensor& loss);

/// A scope that collects the terms from add_loss() on this thread. In a custom step or training loop, create
/// one before the forward pass, and add its terms() to the loss. Trainer's built-in steps do that for you.
class TARE_API AddedLosses {
 public:
  [[nodiscard]] AddedLosses();
  ~AddedLosses();
  AddedLosses(const AddedLosses&) = delete;
  AddedLosses& operator=(const AddedLosses&) = delete;

  /// Returns one scalar for each call of add_loss() so far.
  const Tensors& terms() const { return terms_; }

 private:
  friend void add_loss(const Tensor& values);
  friend struct Supervised;
  Tensors terms_;
  Tensors sums_;  // For each term, the sum and count of its values. Undefined for a scalar term.
  AddedLosses* outer_;
};

}  // namespace tare::nn
