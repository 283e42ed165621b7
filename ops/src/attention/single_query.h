// The forward pass of attention for a single query, as in decoding. AttentionBlock would use only one SIMD
// lane, so here the lanes run along the features instead.
#pragma once

#include <limits>

#include "attention/op.h"
#include "simd/math.h"

namespace tare::HWY_NAMESPACE {

template <class T>
class SingleQuery {
  using Op = DotProductAttention;
  using Pack = HWY_NAMESPACE::Pack<T>;
  static constexpr T hidden = -std::numeric_limits<T>::infinity();

 public:
  static bool suits(const AttentionProblem& p) {
    return p.targets == 1 && !p.bias.is_given && !p.mask.is_given && !p.drops() && !p.is_causal &&
           !p.has_query_lengths;
  }

  SingleQuery(const AttentionProblem& p, const Launch& launch, std::int64_t sample, std::int64_t head)
      : p_(p), launch_(launch), row_(sample * p.heads + head), count_(p.sources) {
    if (p.has_key_lengths)
      count_ = std::clamp<std::int64_t>(launch.in<std::int64_t>(Op::key_lengths)[sample], 0, count_);
    first_key_ = sample * p.sources * p.key_heads + head / (p.heads / p.key_heads);
  }

  void forward() const {
    const std::int64_t width = p_.value_features;
    T* y = launch_.out<T>(0) + row_ * width;
    std::fill_n(y, width, T{});
    T largest = hidden, total = 0;
    for (std::int64_t first = 0; first < count_; first += most_keys) {
      const std::int64_t keys = std::min(most_keys, count_ - first);
      alignas(64) T weights[most_keys];
      const T before = std::exchange(largest, std::max(largest, find_scores(first, keys, weights)));
      const T base = largest == hidden ? 0 : largest, shrink = std::exp(before - base);
      Pack sum = 0;
      for (std::int64_t k = 0; k < keys; k += Pack::size) {
        const Pack weight = exp_of_negative(Pack::load(weights + k, keys - k, hidden) - base);
        weight.store(weights + k);
        sum = sum + weight;
      }
      total = total * shrink + sum.sum();
      add_values(first, keys, weights, shrink, y);
    }
    T* statistics = launch_.out<T>(1) + 2 * row_;
    statistics[0] = total != 0 ? largest : 0;
    statistics[1] = total != 0 ? 1 / total : 0;
    for (std::int64_t j = 0; j < width; ++j) y[j] *= statistics[1];
  }

 private:
  static constexpr std::int64_t most_keys = 64;

  const T* entry(Op::Input input, std::int64_t source, std::int64_t width) const {
    return launch_.in<T>(input) + (first_key_ + source * p_.key_heads) * width;
  }

  /// Computes the scores of `keys` keys from `first` on, and returns the largest.
  T find_scores(std::int64_t first, std::int64_t keys, T* scores) const {
    const std::int64_t width = p_.features;
    const T* query = launch_.in<T>(Op::query) + row_ * width;
    T largest = hidden;
    for (std::int64_t k = 0; k < keys; ++k) {
      const T *key = entry(Op::key, first + k, width),
              *value = entry(Op::value, first + k, p_.value_features);
      Pack dot = 0;
      for (std::int64_t j = 0; j < width; j += Pack::size)
        dot.add_product(Pack::load(query + j, width - j), Pack::load(key + j, width - j));
      for (std::int64_t j = 0; j < p_.value_features; j += Pack::size) __builtin_prefetch(value + j);
      scores[k] = dot.sum() * static_cast<T>(p_.scale);
      largest = std::max(largest, scores[k]);
    }
    return largest;
  }

  void add_values(std::int64_t first, std::int64_t keys, const T* weights, T shrink, T* y) const {
    const std::int64_t width = p_.value_features;
    for (std::int64_t j = 0; j < width; j += Pack::size) {
      Pack sum = Pack::load(y + j, width - j) * shrink;
      for (std::int64_t k = 0; k < keys; ++k)
        sum.add_product(weights[k], Pack::load(entry(Op::value, first + k, width) + j, width - j));
      sum.store(y + j, width - j);
    }
  }

  const AttentionProblem& p_;
  const Launch& launch_;
  std::int64_t row_, count_, first_key_;
};

}  // namespace tare::HWY_NAMESPACE
