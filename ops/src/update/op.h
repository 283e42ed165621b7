// The ops that commit a training step. Both write in place, and both do nothing if the status word is set, so
// a step with a bad label leaves the model as it was, even on a GPU, where the host learns of it later.
#pragma once

#include <cmath>

#include "base/fail.h"
#include "base/portable.h"
#include "common/checks.h"

namespace tare {

/// An optimizer's constants. Values that change between steps, such as the learning rate, are passed as
/// tensors.
struct UpdateRule {
  /// The last four are RMSprop's.
  enum class Kind : std::uint8_t {
    sgd,
    momentum,
    nesterov,
    adam,
    adagrad,
    rmsprop,
    rmsprop_momentum,
    centered,
    centered_momentum
  };

  Kind kind = Kind::sgd;
  double beta_1 = 0;  ///< Also the momentum.
  double beta_2 = 0;  ///< Also RMSprop's rho.
  double epsilon = 0;
  double rate_scale = 1;
  double weight_decay = 0;
  double limit = INFINITY;  ///< The largest magnitude of a gradient element; larger ones are clipped.
  bool is_scaled = false;   ///< An extra input holds a factor for the gradient.
  /// An extra input holds the gradient's row numbers, which must be distinct. Negative numbers are skipped.
  bool is_sparse = false;
  bool is_guarded = false;  ///< An extra input holds a bool, and nothing is written unless it is true.

  static constexpr int most_slots = 3;
  /// Returns how many tensors of optimizer state (slots) each parameter needs.
  int slots() const {
    if (kind == Kind::adam || kind == Kind::rmsprop_momentum || kind == Kind::centered) return 2;
    return kind == Kind::sgd ? 0 : kind == Kind::centered_momentum ? 3 : 1;
  }
  int outputs() const { return 1 + slots(); }
  int inputs() const {
    return outputs() + 2 + int{kind == Kind::adam} + int{is_scaled} + int{is_sparse} + int{is_guarded};
  }

  /// Returns true if there is no gradient clipping, gradient scaling or weight decay.
  TARE_PORTABLE bool is_plain() const { return weight_decay == 0 && limit == INFINITY && !is_scaled; }
};

/// The tensors of one update. Pointers that the rule does not use are null.
template <class T>
struct UpdateOperands {
  T* parameter;
  T* slots[UpdateRule::most_slots];
  const T* gradient;
  const double* learning_rate;
  const std::int64_t* updates_done;
  const T* factor;
  const std::int64_t* rows;
  const bool* guard;

  TARE_PORTABLE bool is_skipped() const { return guard != nullptr && !*guard; }

  /// Returns the operands of parameter number `index` in a batched update.
  static UpdateOperands of(const Launch& launch, const UpdateRule& rule, std::size_t index) {
    UpdateOperands all{};
    const std::size_t out = index * rule.outputs();
    all.parameter = launch.out<T>(out);
    for (int i = 0; i < rule.slots(); ++i) all.slots[i] = launch.out<T>(out + 1 + i);
    std::size_t in = index * rule.inputs() + rule.outputs();
    all.gradient = launch.in<T>(in++);
    all.learning_rate = launch.in<double>(in++);
    if (rule.kind == UpdateRule::Kind::adam) all.updates_done = launch.in<std::int64_t>(in++);
    if (rule.is_scaled) all.factor = launch.in<T>(in++);
    if (rule.is_sparse) all.rows = launch.in<std::int64_t>(in++);
    if (rule.is_guarded) all.guard = launch.in<bool>(in);
    return all;
  }
};

/// A rule at one step, ready to apply to each element.
template <class T>
class Stepper {
 public:
  using Kind = UpdateRule::Kind;

  Stepper() = default;
  TARE_PORTABLE Stepper(const UpdateRule& rule, const UpdateOperands<T>& operands)
      : at_(operands),
        beta_1_(static_cast<T>(rule.beta_1)),
        beta_2_(static_cast<T>(rule.beta_2)),
        rest_1_(static_cast<T>(1 - rule.beta_1)),
        rest_2_(static_cast<T>(1 - rule.beta_2)),
        epsilon_(static_cast<T>(rule.epsilon)),
        limit_(static_cast<T>(rule.limit)),
        factor_(rule.is_scaled ? *operands.factor : 1),
        unbias_(1) {
    double rate = *operands.learning_rate * rule.rate_scale;
    undecayed_ = static_cast<T>(1 - rate * rule.weight_decay);
    if (rule.kind == Kind::adam) {
      const auto step = static_cast<double>(*operands.updates_done + 1);
      rate /= 1 - std::pow(rule.beta_1, step);
      unbias_ = static_cast<T>(1 / std::sqrt(1 - std::pow(rule.beta_2, step)));
    }
    rate_ = static_cast<T>(rate);
  }

  /// Returns a Stepper that works on copies of some elements of the parameter, its slots and its gradient.
  TARE_PORTABLE Stepper on(const UpdateOperands<T>& copies) const {
    Stepper moved = *this;
    moved.at_ = copies;
    return moved;
  }

  /// Updates element `i` of the parameter from element `from` of the gradient. `kind` and `is_plain` are the
  /// rule's; a caller that passes constants gets a loop without branches.
  TARE_PORTABLE void apply(Kind kind, bool is_plain, std::int64_t i, std::int64_t from) const {
    T gradient = at_.gradient[from];
    if (!is_plain) gradient = gradient > limit_ ? limit_ : gradient < -limit_ ? -limit_ : gradient * factor_;
    const T step = rate_ * direction(kind, gradient, i);
    at_.parameter[i] = (is_plain ? at_.parameter[i] : at_.parameter[i] * undecayed_) - step;
  }

 private:
  TARE_PORTABLE T direction(Kind kind, T g, std::int64_t i) const {
    const auto velocity = [&](int slot, T push) {
      return at_.slots[slot][i] = beta_1_ * at_.slots[slot][i] + push;
    };
    const auto average = [&](int slot, T x) {
      return at_.slots[slot][i] = beta_2_ * at_.slots[slot][i] + rest_2_ * x;
    };
    const auto over_root = [&](T power) { return g / (std::sqrt(power) + epsilon_); };
    const auto variance = [&] {
      const T mean = average(1, g);
      const T spread = average(0, g * g) - mean * mean;
      return spread < 0 ? 0 : spread;  // A steady gradient can round it below 0.
    };
    switch (kind) {
      case Kind::momentum: return velocity(0, g);
      case Kind::nesterov: return g + beta_1_ * velocity(0, g);
      case Kind::adam: {
        const T mean = velocity(0, rest_1_ * g);
        return mean / (std::sqrt(average(1, g * g)) * unbias_ + epsilon_);
      }
      case Kind::adagrad: return over_root(at_.slots[0][i] += g * g);
      case Kind::rmsprop: return over_root(average(0, g * g));
      case Kind::rmsprop_momentum: return velocity(1, over_root(average(0, g * g)));
      case Kind::centered: return over_root(variance());
      case Kind::centered_momentum: return velocity(2, over_root(variance()));
      default: return g;
    }
  }

  UpdateOperands<T> at_;
  T beta_1_, beta_2_, rest_1_, rest_2_, epsilon_, limit_, factor_;
  T rate_, undecayed_, unbias_;
};

/// How many elements a gradient has, and how many of them make a row if it is sparse.
struct UpdateSize {
  std::int64_t count, width;
};

/// (parameter, slots..., gradient, float64 learning rate, and as the rule asks: int64 updates done, factor,
/// int64 rows, bool guard) -> (parameter, slots...)
struct Update : Op {
  explicit Update(const UpdateRule& rule, std::string subject = {})
      : rule(rule), subject(std::move(subject)) {}

  std::string_view name() const override {
    using enum UpdateRule::Kind;
    if (rule.kind >= rmsprop) return "rmsprop";
    return rule.kind == adagrad ? "adagrad" : rule.kind == adam ? "adam" : "sgd";
  }
  void attributes(Attributes& list) const override {
    list.add("rule", rule.kind)
        .add("beta_1", rule.beta_1)
        .add("beta_2", rule.beta_2)
        .add("epsilon", rule.epsilon);
    list.add("rate scale", rule.rate_scale).add("decay", rule.weight_decay).add("limit", rule.limit);
    list.add("scaled", rule.is_scaled).add("sparse", rule.is_sparse).add("guarded", rule.is_guarded);
  }
  Traits traits() const override { return {.batches = true}; }
  Specs infer(const Specs& inputs) const override {
    Specs outputs(rule.outputs(), TensorSpec::dense(inputs[0].shape, inputs[0].dtype));
    return outputs;
  }

  /// Returns the gradient's size for each parameter in a batched update.
  std::vector<UpdateSize> sizes(const Signature& signature) const {
    std::vector<UpdateSize> all;
    for (std::size_t i = rule.outputs(); i < signature.inputs.size(); i += rule.inputs()) {
      const Shape& shape = signature.inputs[i].shape;
      all.push_back({shape.elements(), rule.is_sparse ? fold(shape, 0, 1).inner : 1});
    }
    return all;
  }

  UpdateRule rule;
  std::string subject;  ///< The parameter's name in error messages.
};

/// (int64 counters..., optional bool guard) -> counters. Adds 1 to each counter, unless the guard is false.
struct Increment : Op {
  explicit Increment(bool is_guarded = false) : is_guarded(is_guarded) {}

  std::string_view name() const override { return "increment"; }
  void attributes(Attributes& /*list*/) const override {}
  Specs infer(const Specs& inputs) const override {
    Specs outputs(inputs.size() - (is_guarded ? 1 : 0), TensorSpec::dense({}, int64));
    return outputs;
  }
  /// Returns the guard, or null if there is none.
  static const bool* guard(const Launch& launch) {
    return launch.inputs.size() > launch.outputs.size() ? launch.in<bool>(launch.outputs.size()) : nullptr;
  }

  bool is_guarded;
};

}  // namespace tare
