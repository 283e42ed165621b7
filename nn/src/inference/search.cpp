// Hypotheses are rows of [batch * width]. One that has ended stays in its beam, where it can only repeat the
// end at no cost, so every step has the same shapes. Greedy search is a beam of one.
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

#include "runtime/fail.h"
#include "tensor/impl.h"

namespace tare::nn {
namespace {

class Beams {
 public:
  Beams(const Fields& state, std::int64_t width, const SearchOptions& options)
      : batch_(state.samples()),
        width_(width),
        end_(options.end.value_or(-1)),
        integers_{int64, state.begin()->tensor.device()},
        state_(state),
        last_(full({batch_ * width}, options.start, integers_)),
        tokens_(empty({batch_ * width, 0}, integers_)),
        steps_(zeros({batch_ * width}, integers_)),
        ended_(steps_ != 0) {
    const Tensor rows = arange(batch_ * width, {int64, integers_.device});
    if (width > 1) reorder_state(floor_divide(rows, width));
    // All of a beam start alike, so only one may grow.
    scores_ = where(remainder(rows, width) == 0, 0, -HUGE_VAL).to(float64);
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
    tokens_ = concat({take(tokens_, parents), expand_dims(last_, 1)}, 1);
    steps_ = take(steps_ + logical_not(ended_), parents);
    ended_ = logical_or(take(ended_, parents), logical_or(last_ == end_, scores_ == -HUGE_VAL));
  }

  bool have_ended() const { return all(ended_).item<bool>(); }

  Decoded best(double length_penalty) const {
    const Tensor merits = scores_ / pow(maximum(steps_, 1).to(float64), length_penalty);
    const Tensor rows = argmax(reshape(merits, {batch_, width_}), 1) + first_rows();
    const auto of_best = [&](const Tensor& x) { return take(x, rows).to(Device::cpu()); };
    const Tensor lengths = of_best(steps_ - ended_);
    const std::int64_t longest = batch_ > 0 ? max(lengths).item<std::int64_t>() : 0;
    return {with_lengths(slice(of_best(tokens_), 1, {.stop = longest}), lengths), of_best(scores_)};
  }

 private:
  Tensor first_rows() const { return arange(batch_, {int64, integers_.device}) * width_; }

  void reorder_state(const Tensor& rows) {
    state_ = state_.map([&](const Tensor& x) { return take(x, rows.to(x.device())); });
  }

  void check(const Tensor& logits) const {
    if (logits.rank() != 2 || logits.shape()[0] != batch_ * width_ || logits.shape()[1] <= end_) {
      fail<ShapeError>(
          "search: the step gave {}, expected logits of [{}, vocabulary] that include the end token, {}",
          logits.shape(), batch_ * width_, end_);
    }
    if (state_.samples() != batch_ * width_) {
      fail<ShapeError>("search: the step left the state {}, expected {} entries along each first axis",
                       state_, batch_ * width_);
    }
    if (const std::string_view squashed_by = TensorImpl::of(logits).squashed_by; !squashed_by.empty()) {
      fail<ValueError>("search: the step gave the output of {0}, expected logits; remove that {0}",
                       squashed_by);
    }
  }

  std::int64_t batch_, width_, end_;
  TensorOptions integers_;
  Fields state_;
  Tensor last_, tokens_, steps_, ended_, scores_;
};

Decoded search(const DecoderStep& step, const Fields& state, std::int64_t width,
               const SearchOptions& options) {
  if (width < 1 || options.max_length < 0 || options.end.value_or(0) < 0) {
    fail<ValueError>(
        "search: got a beam_width of {}, a max_length of {} and an end of {}, expected at least 1, 0 and 0",
        width, options.max_length, options.end.value_or(0));
  }
  const NoGrad no_grad;
  const Training training(false);
  Beams beams(state, width, options);
  for (std::int64_t i = 0; i < options.max_length && !beams.have_ended(); ++i) beams.advance(step);
  return beams.best(options.length_penalty);
}

}  // namespace

Decoded greedy_search(const DecoderStep& step, const Fields& state, const SearchOptions& options) {
  return search(step, state, 1, options);
}

Decoded beam_search(const DecoderStep& step, const Fields& state, const SearchOptions& options) {
  return search(step, state, options.beam_width, options);
}

}  // namespace tare::nn
