// Greedy search and beam search. They decode a whole batch at once, by calling a step function that you
// provide.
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

/// One decoding step for `n` hypotheses. It receives the last token of each hypothesis, as int64 of shape
/// `[n]`. It updates `state`, and returns the logits of the next token, of shape `[n, vocabulary]`.
///
/// Every tensor in `state` has one entry per hypothesis along its first axis, and the search repeats and
/// reorders those entries. Put per-sample tensors that never change, such as an encoder's output, in `state`
/// too, so that they stay aligned with the hypotheses.
using DecoderStep = std::function<Tensor(const Tensor& tokens, Fields& state)>;

/// Options for greedy_search() and beam_search().
struct SearchOptions {
  std::int64_t start = 0;                ///< The token that the first step receives.
  std::optional<std::int64_t> end = {};  ///< The token that ends a sequence, if there is one.
  std::int64_t max_length = 100;         ///< The maximum number of steps.
  /// The number of hypotheses that beam_search() keeps per sample.
  std::int64_t beam_width = 4;
  /// The final choice divides each hypothesis's log-probability by its length raised to this power. Higher
  /// values favour longer sequences.
  double length_penalty = 0;
};

/// The best sequence for each sample. Both tensors are on the host.
struct Decoded {
  /// A padded int64 batch of shape `[batch, time]`, without the `start` and `end` tokens.
  Tensor tokens;
  Tensor scores;  ///< The log-probability of each sequence, including its `end` token if it has one.
};

/// Decodes by choosing the most likely token at each step. `state` is the initial state, with one entry per
/// sample. The search runs without gradients and outside training mode, and stops once every sequence has
/// ended.
TARE_API Decoded greedy_search(const DecoderStep& step, const Fields& state, const SearchOptions& options);
/// Decodes by keeping the `beam_width` most likely hypotheses for each sample, and returns the best one.
/// `state` is the initial state, with one entry per sample. The search runs without gradients and outside
/// training mode, and stops once every hypothesis has ended.
TARE_API Decoded beam_search(const DecoderStep& step, const Fields& state, const SearchOptions& options);

}  // namespace tare::nn
