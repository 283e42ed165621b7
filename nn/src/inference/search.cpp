// Hypotheses are rows of [batch * width]. A finished hypothesis stays in its beam and repeats the end token
// at no cost, so every step has the same shapes. Other hypotheses may push it out and later score worse, so
// the best finished one is also stored separately. Greedy search is a beam of width 1.
#include <tare/core/autograd.h>
#include <tare/nn/module.h>
#include <tare/nn/search.h>
#include <tare/ops/assemble.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/sequence.h>
#include <tare/ops/softmax.h>
#include <tare/ops/sort.h>
#include <tare/ops/view.h>

#include <cmath>

#include "base/fail.h"
#include "replica/split.h"
#include "tensor/impl.h"

namespace tare::nn {
namespace {

class Beams {
 public:
  Beams(const Fields& state, std::int64_t width, const SearchOptions& options)
      : batch_(state.samples()),
        width_(width),
        end_(options.end.value_or(-1)),
        length_penalty_(options.length_penalty),
        integers_{int64, state.begin()->tensor.device()},
        state_(state),
        last_(full({batch_ * width}, options.start, integers_)),
        steps_(zeros({batch_ * width}, integers_)),
        ended_(steps_ != 0) {
    const Tensor rows = arange(batch_ * width, {int64, integers_.device});
    if (width > 1) reorder_state(floor_divide(rows, width));
    // A beam's hypotheses all start alike, so only the first may be extended.
    scores_ = where(remainder(rows, width) == 0, 0, -HUGE_VAL).to(float64);
    const Tensor nothing = full({batch_}, -HUGE_VAL, {float64, integers_.device}),
                 none = zeros({batch_}, integers_);
    best_ = {{"merit", nothing}, {"score", nothing}, {"length", none}, {"row", none}, {"step", none}};
  }

  void advance(const DecoderStep& step) {
    const Tensor logits = step(last_, state_);
    check(logits);
    const std::int64_t vocabulary = logits.shape()[1];
    const Tensor only_the_end =
        where(arange(vocabulary, {int64, integers_.device}) == end_, 0, -HUGE_VAL).to(float64);
    const Tensor gains = where(expand_dims(ended_, 1), only_the_end, tare::log_softmax(logits).to(float64));
    const TopK best = topk(reshape(expand_dims(scores_, 1) + gains, {batch_, width_ * vocabulary}), width_);

    const Tensor parents = flatten(floor_divide(best.indices, vocabulary) + expand_dims(first_rows(), 1));
    if (width_ > 1) reorder_state(parents);
    scores_ = flatten(best.values);
    last_ = flatten(remainder(best.indices, vocabulary));
    choices_.push_back(stack({last_, parents}));
    steps_ = take(steps_ + logical_not(ended_), parents);
    ended_ = logical_or(take(ended_, parents), logical_or(last_ == end_, scores_ == -HUGE_VAL));
    keep_best_of(ended_);
  }

  bool have_ended() const { return all(ended_).item<bool>(); }

  /// Returns each sample's best hypothesis, by following its parents back to the start.
  Decoded best() {
    keep_best_of(steps_ >= 0);
    const Fields best = best_.to(Device::cpu());
    const auto lengths = best["length"].to_vector<std::int64_t>(),
               steps = best["step"].to_vector<std::int64_t>();
    auto rows = best["row"].to_vector<std::int64_t>();
    const std::int64_t longest = batch_ > 0 ? std::ranges::max(lengths) : 0;
    std::vector<std::int64_t> tokens(batch_ * longest, std::max<std::int64_t>(end_, 0));
    for (std::int64_t step = std::ssize(choices_); step-- > 0;) {
      const auto choices = choices_[step].to_vector<std::int64_t>();
      for (std::int64_t i = 0; i < batch_; ++i) {
        if (step < lengths[i]) tokens[i * longest + step] = choices[rows[i]];
        if (step < steps[i]) rows[i] = choices[batch_ * width_ + rows[i]];
      }
    }
    return {with_lengths(Tensor::from(tokens, {batch_, longest}), best["length"]), best["score"]};
  }

 private:
  void keep_best_of(const Tensor& eligible) {
    const Tensor merits =
        where(eligible, scores_ / pow(maximum(steps_, 1).to(float64), length_penalty_), -HUGE_VAL);
    const Tensor rows = argmax(reshape(merits, {batch_, width_}), 1) + first_rows();
    const Fields found{{"merit", take(merits, rows)},
                       {"score", take(scores_, rows)},
                       {"length", take(steps_ - ended_, rows)},
                       {"row", rows},
                       {"step", full({batch_}, std::ssize(choices_), integers_)}};
    const Tensor is_better = logical_not(found["merit"] <= best_["merit"]);  // Lets a NaN reach the result.
    for (const auto& [name, x] : found) best_.set(name, where(is_better, x, best_[name]));
  }

  Tensor first_rows() const { return arange(batch_, {int64, integers_.device}) * width_; }

  void reorder_state(const Tensor& rows) {
    state_ = state_.map([&](const Tensor& x) { return take(x, rows.to(x.device())); });
  }

  void check(const Tensor& logits) const {
    if (logits.rank() != 2 || logits.shape()[0] != batch_ * width_ || logits.shape()[1] <= end_) {
      fail<ShapeError>(
          "search: the step returned the shape {}, expected logits of [{}, vocabulary] that include the end "
          "token, {}",
          logits.shape(), batch_ * width_, end_);
    }
    if (state_.samples() != batch_ * width_) {
      fail<ShapeError>("search: the step left the state {}, expected {} entries along each first axis",
                       state_, batch_ * width_);
    }
    if (const std::string_view squashed_by = TensorImpl::of(logits).squashed_by; !squashed_by.empty()) {
      fail<ValueError>("search: the step returned the output of {0}, expected logits; remove that {0}",
                       squashed_by);
    }
  }

  std::int64_t batch_, width_, end_;
  double length_penalty_;
  TensorOptions integers_;
  Fields state_;
  Tensor last_, steps_, ended_, scores_;
  Tensors choices_;  // For each step, the token and the parent of every hypothesis.
  Fields best_;      // For each sample.
};

Decoded search(const DecoderStep& step, const Fields& state, std::int64_t width,
               const SearchOptions& options) {
  if (width < 1 || options.max_length < 0 || options.end.value_or(0) < 0) {
    fail<ValueError>(
        "search: got a beam_width of {}, a max_length of {} and an end of {}, expected a beam_width of at "
        "least 1, and the other two not to be negative",
        width, options.max_length, options.end.value_or(0));
  }
  const NoGrad no_grad;
  const Training training(false);
  const WithinShard within_shard;  // Each replica decodes its own samples.
  Beams beams(state, width, options);
  for (std::int64_t i = 0; i < options.max_length && !beams.have_ended(); ++i) beams.advance(step);
  return beams.best();
}

}  // namespace

Decoded greedy_search(const DecoderStep& step, const Fields& state, const SearchOptions& options) {
  return search(step, state, 1, options);
}

Decoded beam_search(const DecoderStep& step, const Fields& state, const SearchOptions& options) {
  return search(step, state, options.beam_width, options);
}

}  // namespace tare::nn
