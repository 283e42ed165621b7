// The standard losses.
#include <tare/nn/losses.h>
#include <tare/ops/assemble.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/softmax.h>
#include <tare/ops/view.h>

#include "base/owner.h"
#include "common/checks.h"
#include "index/lookup.h"
#include "scoring/counting.h"
#include "scoring/loss_parts.h"
#include "scoring/probabilities.h"
#include "softmax/op.h"
#include "tensor/tracer.h"

namespace tare::nn {
namespace {

double checked_smoothing(double smoothing) {
  if (!(smoothing >= 0 && smoothing <= 1))
    fail<ValueError>("got a label_smoothing of {}, expected 0 to 1", smoothing);
  return smoothing;
}

/// The class weights of a cross-entropy loss.
class ClassWeights {
 public:
  explicit ClassWeights(std::vector<double> values) : values_(std::move(values)) {}

  Tensor for_logits(const Tensor& logits) const {
    if (std::ssize(values_) != logits.shape()[-1]) {
      fail<ShapeError>(
          "cross_entropy: got {} class weights for predictions of {}, expected one for each class",
          values_.size(), logits.shape());
    }
    // The weights are a constant of the step, uploaded at its start, so the loss keeps nothing on a device.
    const Tensor on_host = eagerly([&] {
      const OwnerScope owner(memory::Kind::data);
      return Tensor::from(values_);
    });
    return on_host.to(logits.device()).to(logits.dtype());
  }

 private:
  std::vector<double> values_;
};

auto categorical(const CrossEntropyOptions& options) {
  const auto weights =
      options.class_weight.empty() ? nullptr : std::make_shared<ClassWeights>(options.class_weight);
  return [weights, from_logits = options.from_logits, ignores = options.ignore_class.has_value(),
          smoothing = checked_smoothing(options.label_smoothing)](const Tensor& prediction,
                                                                  const Tensor& target) {
    const Tensor logits = from_logits ? unsquashed("cross_entropy", prediction)
                                      : categorical_logits("cross_entropy", prediction);
    if (logits.rank() > 0 && target.shape() == logits.shape() && is_floating(target.dtype())) {
      require_targets_type("cross_entropy", logits, target);
      if (logits.shape()[-1] == 1)
        fail<ValueError>(
            "cross_entropy: got one logit for each sample, whose softmax is always 1; use "
            "binary_cross_entropy");
      if (ignores) fail<ValueError>("cross_entropy: ignore_class needs class numbers, but got probabilities");
      const Tensor wanted =
          smoothing > 0 ? (1 - smoothing) * target + smoothing / static_cast<double>(logits.shape()[-1])
                        : target;
      // A class with a logit of minus infinity costs nothing if its target probability is 0.
      const Tensor log_probabilities = tare::log_softmax(logits);
      const Tensor losses =
          -sum(wanted * where(logical_and(wanted == 0, isinf(log_probabilities)), 0, log_probabilities), -1);
      return weights ? weighted(losses, sum(target * weights->for_logits(logits), -1)) : losses;
    }
    const Tensor losses = smoothed_cross_entropy(logits, target, smoothing);
    return weights ? weighted(losses, take(weights->for_logits(logits), target)) : losses;
  };
}

auto binary(const BinaryCrossEntropyOptions& options) {
  if (!options.class_weight.empty() && options.class_weight.size() != 2) {
    fail<ValueError>("binary_cross_entropy: got {} class weights, expected 2", options.class_weight.size());
  }
  return elementwise("binary_cross_entropy", [options,
                                              smoothing = checked_smoothing(options.label_smoothing)](
                                                 Tensor logits, Tensor target) {
    require_probabilities("binary_cross_entropy",
                          "a target is outside 0 to 1; labels must be 0 and 1, not -1 and 1 or 0 and 255.",
                          target);
    if (!options.from_logits) logits = binary_logits("binary_cross_entropy", logits);
    if (smoothing > 0) target = (1 - smoothing) * target + smoothing / 2;
    const std::vector<double>& weight = options.class_weight;
    if (weight.empty()) return tare::binary_cross_entropy(logits, target);
    const auto as_if = [&](double label) {
      return tare::binary_cross_entropy(logits, broadcast_to(full({}, label, like(logits)), logits.shape()));
    };
    return weighted(as_if(0), weight[0] * (1 - target)) + weighted(as_if(1), weight[1] * target);
  });
}

auto quadratic_then_linear(double delta) {
  if (!(delta > 0)) fail<ValueError>("huber: got a delta of {}, expected one above 0", delta);
  return elementwise("huber", [delta](const Tensor& prediction, const Tensor& target) {
    const Tensor error = prediction - target;
    const Tensor slope = clip(error, -delta, delta);
    return slope * (error - 0.5 * slope);
  });
}

template <class Options>
std::string settings_of(const Options& options) {
  std::string settings = options.from_logits ? "" : " on probabilities";
  if (options.label_smoothing > 0) settings += text(" smoothed by {}", options.label_smoothing);
  if (!options.class_weight.empty()) settings += " with class weights";
  for (const double weight : options.class_weight) settings += text(" {:.4g}", weight);
  return settings;
}

auto temporal_classification(const CtcOptions& options) {
  return [options](const Tensor& logits, const Tensor& labels) {
    Tensor losses = ctc_loss(logits, labels, options);
    require_none(
        "ctc",
        "a transcript cannot fit into the model's outputs, which need one time step for each label and an "
        "extra one between repeated labels; use smaller strides, or set zero_infinity to skip such samples.",
        losses == INFINITY);
    return losses;
  };
}

struct Distance : Loss {
  template <class Each>
  Distance(const char* name, const Each& each) : Loss(name, elementwise(name, each)) {
    describe("", OutputKind::values);
  }
};

}  // namespace

CrossEntropy::CrossEntropy(const CrossEntropyOptions& options)
    : Loss("cross_entropy", categorical(options), options.ignore_class) {
  describe(settings_of(options) + (options.ignore_class ? text(" ignoring {}", *options.ignore_class) : ""),
           options.from_logits ? OutputKind::class_logits : OutputKind::class_probabilities);
}

BinaryCrossEntropy::BinaryCrossEntropy(const BinaryCrossEntropyOptions& options)
    : Loss("binary_cross_entropy", binary(options)) {
  describe(settings_of(options),
           options.from_logits ? OutputKind::binary_logits : OutputKind::binary_probabilities);
}

Huber::Huber(const HuberOptions& options) : Loss("huber", quadratic_then_linear(options.delta)) {
  describe(options.delta != HuberOptions().delta ? text(" with a delta of {}", options.delta) : "",
           OutputKind::values);
}

CTC::CTC(const CtcOptions& options) : Loss("ctc", temporal_classification(options)) {
  describe(options.blank != 0 ? text(" with the blank {}", options.blank) : "", OutputKind::class_logits);
}

const Loss cross_entropy = CrossEntropy();
const Loss binary_cross_entropy = BinaryCrossEntropy();
const Loss huber = Huber();
const Loss mse = Distance("mse", [](const Tensor& a, const Tensor& b) { return square(a - b); });
const Loss mae = Distance("mae", [](const Tensor& a, const Tensor& b) { return abs(a - b); });

}  // namespace tare::nn
