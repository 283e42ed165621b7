// A bidirectional encoder and an attention decoder (Luong, Pham and Manning, 2015). The decoder's recurrent
// state does not depend on the attention, so training can run it over a whole target in one call.
#pragma once

#include <tare/tare.h>

#include <cmath>

namespace seq2seq {

using namespace tare;

struct Model : nn::Module {
  struct Sizes {
    nn::Recurrent::Cell cell;
    std::int64_t units;  ///< The decoder's width. Each direction of the encoder has half as many.
    std::int64_t source_tokens, target_tokens;
  };
  static constexpr double rate = 0.1;

  explicit Model(const Sizes& sizes) : sizes(sizes) {}

  /// Returns the encoder's outputs, which carry the source lengths, and the decoder's initial state.
  Fields encode(const Tensor& source) const {
    const auto [memory, state] = encoder.run(dropout(source_embedding(source)));
    return {{"memory", memory}, {"state", expand_dims(bridge(flatten(state, 1)), 1)}};
  }

  /// Returns the next-token logits for each of `tokens`, which are [batch, time]. Updates the state in
  /// `encoded`.
  Tensor decode(const Tensor& tokens, Fields& encoded) const {
    const auto [read, state] = decoder.run(dropout(target_embedding(tokens)), encoded["state"]);
    encoded.set("state", state);
    const Tensor context = attention(query(read) / std::sqrt(sizes.units / 2), encoded["memory"]);
    return logits(dropout(combine(concat({read, context}, -1))));
  }

  Fields forward(const Fields& in) const override {
    Fields encoded = encode(in["source"]);
    return decode(in["so_far"], encoded);
  }

  Sizes sizes;
  nn::Embedding source_embedding = add("source_embedding", embedding(sizes.source_tokens));
  nn::Embedding target_embedding = add("target_embedding", embedding(sizes.target_tokens));
  nn::Recurrent encoder = add(
      "encoder",
      nn::Recurrent(sizes.cell, sizes.units / 2, {.num_layers = 2, .bidirectional = true, .dropout = rate}));
  nn::Dense bridge = add("bridge", nn::Dense(sizes.units*(sizes.cell == nn::Recurrent::Cell::lstm ? 2 : 1),
                                             {.activation = nn::tanh}));
  nn::Recurrent decoder = add("decoder", nn::Recurrent(sizes.cell, sizes.units));
  nn::Dense query = add("query", nn::Dense(sizes.units, {.use_bias = false}));
  nn::Attention attention = add("attention", nn::Attention());
  nn::Dense combine = add("combine", nn::Dense(2 * sizes.units, {.activation = nn::relu}));
  nn::Dense logits = add("logits", nn::Dense(sizes.target_tokens));
  nn::Dropout dropout = add("dropout", nn::Dropout(rate));

 private:
  nn::Embedding embedding(std::int64_t tokens) const {
    return {tokens, sizes.units / 4, {.embeddings_initializer = nn::normal(0, 1)}};
  }
};

}  // namespace seq2seq
