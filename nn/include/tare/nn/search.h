// Decoding, for a whole batch at once, over a step function of your own.
//
//   const auto step = [&](const Tensor& tokens, Fields& state) {
//     Tensor h = state["h"];
//     Tensor logits = output(decoder.step(embedding(tokens), h));
//     state.set("h", h);
//     return logits;
//   };
//   nn::Decoded best = nn::beam_search(step, {{"h", encoded}}, {.start = 1, .end = 2, .max_length = 50});
#pragma once

#include <tare/core/fields.h>

namespace tare::nn {

/// From the last token of each hypothesis, int64 [n], to the logits of its next, [n, vocabulary]. It replaces
/// what changes in `state`. Each tensor there has one entry for each hypothesis along its first axis, and the
/// search repeats and reorders those; so it is also the place for what only depends on the sample, like an
/// encoder's output.
using DecoderStep = std::function<Tensor(const Tensor& tokens, Fields& state)>;

struct SearchOptions {
  std::int64_t start = 0;                ///< The token that the first step is given.
  std::optional<std::int64_t> end = {};  ///< The token that ends a sequence, if any does.
  std::int64_t max_length = 100;         ///< The most steps.
  std::int64_t beam_width = 4;           ///< Of beam_search().
  double length_penalty = 0;  ///< The winner has the best score divided by its steps to this power.
};

/// On the host.
struct Decoded {
  Tensor tokens;  ///< int64 [batch, time] with lengths, and without `start` and `end`.
  Tensor scores;  ///< The log-probability of each sequence, with its `end` if it reached one.
};

/// Both run under NoGrad and outside Training, and stop once every hypothesis has ended.
TARE_API Decoded greedy_search(const DecoderStep& step, const Fields& state, const SearchOptions& options);
TARE_API Decoded beam_search(const DecoderStep& step, const Fields& state, const SearchOptions& options);

}  // namespace tare::nn
