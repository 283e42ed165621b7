// The CPU kernel for softmax, log_softmax, cross-entropy and their gradients. Threads divide up the rows.
#include "common/cpu.h"

#include "simd/math.h"
#include "softmax/op.h"

namespace tare::HWY_NAMESPACE {
namespace {

using Result = Softmax::Result;

/// Returns the sum of all lanes of `term(i)` over the packs of a row.
template <class T, class Term>
T sum_of_packs(std::int64_t length, Term term) {
  constexpr std::int64_t stretch = 512;  // Short enough to sum accurately in T.
  double all = 0;
  for (std::int64_t first = 0; first < length; first += stretch) {
    Pack<T> part = 0;
    for (std::int64_t i = first; i < std::min(first + stretch, length); i += Pack<T>::size)
      part = part + term(i);
    all += part.sum();
  }
  return static_cast<T>(all);
}

/// Computes a row's gradient from the result `y` of softmax, or of log_softmax if `logarithms`.
template <class T>
void softmax_gradient(bool logarithms, const T* dy, const T* y, T* dx, std::int64_t length) {
  using Pack = HWY_NAMESPACE::Pack<T>;
  const auto at = [&](const T* row, std::int64_t i) { return Pack::load(row + i, length - i, 0); };
  const Pack total =
      sum_of_packs<T>(length, [&](std::int64_t i) { return logarithms ? at(dy, i) : at(dy, i) * at(y, i); });
  for (std::int64_t i = 0; i < length; i += Pack::size) {
    const Pack gradient =
        logarithms ? at(dy, i) - exp_of_negative(at(y, i)) * total : at(y, i) * (at(dy, i) - total);
    gradient.store(dx + i, length - i);
  }
}

template <class T>
class Row {
  using Pack = HWY_NAMESPACE::Pack<T>;
  static constexpr T minus_infinity = -std::numeric_limits<T>::infinity();

 public:
  Row(const T* logits, std::int64_t classes) : logits_(logits), classes_(classes) {
    const auto larger = [](Pack a, Pack b) { return choose(a > b, a, b); };
    Pack best = minus_infinity;
    std::int64_t i = 0;
    // Taking four packs at once shortens the chain of dependent comparisons.
    for (; i + 4 * Pack::size <= classes; i += 4 * Pack::size) {
      const auto at = [&](int pack) { return Pack::load(logits + i + pack * Pack::size); };
      best = larger(larger(larger(at(0), at(1)), larger(at(2), at(3))), best);
    }
    for (; i < classes; i += Pack::size) best = larger(load(i), best);
    max_ = best.max();
  }

  /// Returns the sum of exp(logit - max), and writes the terms to `terms` unless it is null.
  T sum_exponentials(T* terms) const {
    return sum_of_packs<T>(classes_, [&](std::int64_t i) {
      const Pack term = exp_of_negative(below_max(load(i)));
      if (terms != nullptr) term.store(terms + i, classes_ - i);
      return term;
    });
  }

  /// Computes `y = scale * softmax - less`, and returns the sum of the exponentials.
  T probabilities(T* y, T scale, T less = 0) const {
    const T sum = sum_exponentials(y), factor = scale / sum;
    for (std::int64_t i = 0; i < classes_; ++i) y[i] = y[i] * factor - less;
    return sum;
  }

  void log_probabilities(T* y) const {
    const T log_sum = std::log(sum_exponentials(nullptr));
    for (std::int64_t i = 0; i < classes_; ++i) y[i] = below_max(logits_[i]) - log_sum;
  }

  /// The terms of the loss that do not depend on the sum of the exponentials.
  struct Loss {
    T own, of_others;

    T given(T sum) const { return std::log(sum) - own + of_others; }
  };

  /// For label smoothing, the loss of any other class is the label's loss plus the difference of their
  /// logits.
  Loss loss(std::int64_t label, T smoothing) const {
    const T own = logits_[label];
    if (smoothing == 0) return {below_max(own), 0};
    const T gaps = sum_of_packs<T>(
        classes_, [&](std::int64_t i) { return own - Pack::load(logits_ + i, classes_ - i, own); });
    return {below_max(own), smoothing * gaps / static_cast<T>(classes_)};
  }

 private:
  // An infinite logit is the maximum, and takes all the probability.
  T below_max(T x) const { return x == -minus_infinity ? 0 : x - max_; }
  Pack below_max(Pack x) const { return choose(x == Pack(-minus_infinity), Pack(0), x - max_); }
  Pack load(std::int64_t i) const { return Pack::load(logits_ + i, classes_ - i, minus_infinity); }

  const T* logits_;
  std::int64_t classes_;
  T max_;
};

class SoftmaxOnCpu final : public Kernel {
 public:
  SoftmaxOnCpu(const Softmax& op, const Signature& signature)
      : result_(op.result),
        smoothing_(op.smoothing),
        dtype_(signature.inputs[0].dtype),
        classes_(signature.inputs[0].shape[-1]),
        rows_(signature.inputs[0].shape.elements() / classes_) {}

  void run(const Launch& launch) const override {
    with_real_type(dtype_, [&]<class T>(T) {
      parallel_for(rows_, 4 * classes_, [&](std::int64_t first, std::int64_t last) {
        for (std::int64_t row = first; row < last; ++row) run_row<T>(launch, row);
      });
    });
  }

 private:
  template <class T>
  [[gnu::flatten]] void run_row(const Launch& launch, std::int64_t index) const {
    if (Softmax::is_gradient(result_)) {
      return softmax_gradient(result_ == Result::log_probabilities_gradient,
                              launch.in<T>(0) + index * classes_, launch.in<T>(1) + index * classes_,
                              launch.out<T>() + index * classes_, classes_);
    }
    const Row<T> row(launch.in<T>(0) + index * classes_, classes_);
    const std::int64_t width = result_ == Result::loss ? 1 : classes_;
    T* y = launch.out<T>() + index * width;
    const std::int64_t label = result_ >= Result::loss ? launch.in<std::int64_t>(1)[index] : 0;
    if (label < 0 || label >= classes_) {
      report(launch.status, label, classes_);
      std::fill_n(y, width, T{});
      if (result_ == Result::loss_and_gradient) launch.out<T>(1)[index] = 0;
      return;
    }
    const auto smoothing = static_cast<T>(smoothing_);
    const auto gradient = [&] {
      const T g = launch.in<T>(2)[index];
      const T sum = row.probabilities(y, g, g * static_cast<T>(smoothing_ / static_cast<double>(classes_)));
      y[label] -= g * static_cast<T>(1 - smoothing_);
      if (g == 0) std::fill_n(y, classes_, T{});  // A masked-out row may hold NaN or infinity.
      return sum;
    };
    switch (result_) {
      case Result::probabilities: row.probabilities(y, 1); break;
      case Result::log_probabilities: row.log_probabilities(y); break;
      case Result::loss: *y = row.loss(label, smoothing).given(row.sum_exponentials(nullptr)); break;
      case Result::loss_gradient: gradient(); break;
      default:
        // Computed first, because the gradient may overwrite the logits.
        const auto loss = row.loss(label, smoothing);
        launch.out<T>(1)[index] = loss.given(gradient());
    }
  }

  Result result_;
  double smoothing_;
  DType dtype_;
  std::int64_t classes_, rows_;
};

}  // namespace

std::unique_ptr<Kernel> cpu_softmax(const Op& op, const Signature& signature) {
  return std::make_unique<SoftmaxOnCpu>(static_cast<const Softmax&>(op), signature);
}

}  // namespace tare::HWY_NAMESPACE

namespace tare {
TARE_SIMD_KERNEL(Softmax, cpu_softmax, {.widen = Widen::all})
}  // namespace tare
