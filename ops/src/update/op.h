// The ops that commit a training step. Both write in place, and both do nothing if the status word is set, so
// a step with a bad label leaves the model as it was, even on a GPU, where the host learns of it later.
#pragma once

#include <cmath>

#include "common/checks.h"
#include "runtime/fail.h"
#include "runtime/portable.h"

namespace tare {

/// An optimizer's constants. What changes between steps is in tensors.
struct UpdateRule {
  enum class Kind : std::uint8_t { sgd, momentum, nesterov, adam };

  Kind kind = Kind::sgd;
  double beta_1 = 0;  ///< Also SGD's momentum.
  double beta_2 = 0;
  double epsilon = 0;

  /// How many tensors of state each parameter needs.
  TARE_PORTABLE int slots() const { return kind == Kind::sgd ? 0 : kind == Kind::adam ? 2 : 1; }
};

/// The tensors of one update.
template <class T>
struct UpdateOperands {
  T* parameter;
  const T* gradient;
  const double* learning_rate;
  const std::int64_t* steps_done;
  T* first;
  T* second;

  /// Those of parameter number `index` of a batch.
  static UpdateOperands of(const Launch& launch, const UpdateRule& rule, std::size_t index) {
    const std::size_t in = index * (4 + rule.slots());
    const std::size_t out = index * (1 + rule.slots());
    const auto slot = [&](int i) { return i <= rule.slots() ? launch.out<T>(out + i) : nullptr; };
    return {
        slot(0), launch.in<T>(in + 1), launch.in<double>(in + 2), launch.in<std::int64_t>(in + 3), slot(1),
        slot(2)};
  }
};

/// A rule at one step, ready to apply to each element.
template <class T>
class Stepper {
 public:
  TARE_PORTABLE Stepper(const UpdateRule& rule, const UpdateOperands<T>& operands)
      : at_(operands),
        rate_(static_cast<T>(*operands.learning_rate)),
        beta_1_(static_cast<T>(rule.beta_1)),
        beta_2_(static_cast<T>(rule.beta_2)),
        rest_1_(static_cast<T>(1 - rule.beta_1)),
        rest_2_(static_cast<T>(1 - rule.beta_2)),
        epsilon_(static_cast<T>(rule.epsilon)) {
    if (rule.kind != UpdateRule::Kind::adam) return;
    const auto step = static_cast<double>(*operands.steps_done + 1);
    rate_ = static_cast<T>(*operands.learning_rate / (1 - std::pow(rule.beta_1, step)));
    unbias_ = static_cast<T>(1 / std::sqrt(1 - std::pow(rule.beta_2, step)));
  }

  TARE_PORTABLE void apply(UpdateRule::Kind kind, std::int64_t i) const {
    T direction = at_.gradient[i];
    if (kind == UpdateRule::Kind::adam) {
      const T mean = at_.first[i] = beta_1_ * at_.first[i] + rest_1_ * direction;
      const T power = at_.second[i] = beta_2_ * at_.second[i] + rest_2_ * direction * direction;
      direction = mean / (std::sqrt(power) * unbias_ + epsilon_);
    } else if (kind != UpdateRule::Kind::sgd) {
      const T velocity = at_.first[i] = beta_1_ * at_.first[i] + direction;
      direction = kind == UpdateRule::Kind::nesterov ? direction + beta_1_ * velocity : velocity;
    }
    at_.parameter[i] -= rate_ * direction;
  }

 private:
  UpdateOperands<T> at_;
  T rate_, beta_1_, beta_2_, rest_1_, rest_2_, epsilon_;
  T unbias_ = 1;
};

/// (parameter, gradient, float64 learning rate, int64 steps done, slots...) -> (parameter, slots...)
struct Update : Op {
  explicit Update(const UpdateRule& rule) : rule(rule) {}

  std::string_view name() const override { return rule.kind == UpdateRule::Kind::adam ? "adam" : "sgd"; }
  std::string settings() const override {
    return text("rule {} with {}, {}, {}", static_cast<int>(rule.kind), rule.beta_1, rule.beta_2,
                rule.epsilon);
  }
  Traits traits() const override { return {.batches = true}; }
  Specs infer(const Specs& inputs) const override {
    Specs outputs(1 + rule.slots(), TensorSpec::dense(inputs[0].shape, inputs[0].dtype));
    return outputs;
  }

  /// The number of elements of each parameter of a batch.
  std::vector<std::int64_t> sizes(const Signature& signature) const {
    std::vector<std::int64_t> all;
    for (std::size_t i = 0; i < signature.outputs.size(); i += 1 + rule.slots())
      all.push_back(signature.outputs[i].shape.elements());
    return all;
  }

  UpdateRule rule;
};

/// (int64 counter) -> counter
struct Increment : Op {
  std::string_view name() const override { return "increment"; }
  Specs infer(const Specs& /*inputs*/) const override { return {TensorSpec::dense({}, int64)}; }
};

}  // namespace tare
