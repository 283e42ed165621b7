// Generates text with a language model. Decoding is greedy unless you set a temperature.
//
//   std::cout << models::generate(model, tokenizer, "The lighthouse keeper", {.max_new_tokens = 40});
//   models::reply(model, tokenizer, {{"user", "Hello!"}},
//                 {.temperature = 0.7,
//                  .on_text = [](std::size_t, std::string_view text) { std::cout << text; }});
#pragma once

#include <tare/models/causal_lm.h>
#include <tare/models/chat.h>

namespace tare::models {

/// Options for generate(), generate_batch(), reply() and generate_ids().
struct GenerateOptions {
  /// The most tokens to generate for each prompt. The default is 256, or fewer if the model runs out of
  /// positions. Asking for more tokens than the model has positions for throws a ValueError.
  std::optional<std::int64_t> max_new_tokens = {};
  /// With 0, the likeliest token is always chosen. Above 0, the logits are divided by the temperature and a
  /// token is sampled. set_seed() makes the sampling repeatable.
  double temperature = 0;
  /// Samples only from this many of the likeliest tokens. It needs a temperature above 0.
  std::optional<std::int64_t> top_k = {};
  /// Samples only from the smallest set of likeliest tokens whose probabilities add up to `top_p`. It is
  /// applied after `top_k`, and needs a temperature above 0.
  double top_p = 1;
  /// A value above 1 makes every token that is already in the prompt or the generated text less likely.
  /// Defaults to the model's own setting.
  std::optional<double> repetition_penalty = {};
  /// The ids that end a sequence. Defaults to the model's `eos_token_id`.
  std::optional<Ids> stop_tokens = {};
  /// Whether to use the model's `generation_config.json`. Tare takes the stop tokens and the repetition
  /// penalty from that file, but not the sampling settings. It throws a ValueError for any other setting that
  /// would change the result of greedy decoding, such as beam search or forbidden words. Set this option to
  /// false to ignore the file.
  bool use_generation_config = true;
  /// Called with each new token, and with the index of the prompt that the token continues.
  std::function<void(std::size_t prompt, std::int64_t id)> on_token = {};
  /// Called with each new piece of text, and with the index of the prompt that the text continues. A piece
  /// never ends in the middle of a UTF-8 character.
  std::function<void(std::size_t prompt, std::string_view text)> on_text = {};
};

/// Returns the text that the model writes after the prompt, without special tokens or the stop token.
///
/// The KV cache is allocated at the start, with room for the prompt and all the new tokens, so that one
/// compiled step can be reused for every token.
TARE_API std::string generate(const CausalLM& model, const Tokenizer& tokenizer, std::string_view prompt,
                              const GenerateOptions& options = {});
/// Continues several prompts in one batch, and returns the new text for each, as generate() does. The prompts
/// may differ in length. Each prompt gets the logits that it would get alone, apart from rounding. The KV
/// cache is sized for the longest prompt.
TARE_API std::vector<std::string> generate_batch(const CausalLM& model, const Tokenizer& tokenizer,
                                                 const std::vector<std::string>& prompts,
                                                 const GenerateOptions& options = {});
/// Returns the assistant's next message in a conversation. `format` defaults to `chat_format(tokenizer)`.
/// Generation stops at a stop token, and also at ChatFormat::end_of_turn if that text is a single token.
TARE_API std::string reply(const CausalLM& model, const Tokenizer& tokenizer,
                           const std::vector<Message>& messages, const GenerateOptions& options = {},
                           const std::optional<ChatFormat>& format = {});

/// Continues prompts that are already tokenized, and returns the new ids for each. The result includes the
/// stop token if the model produced one. GenerateOptions::on_text is not called.
TARE_API std::vector<Ids> generate_ids(const CausalLM& model, const std::vector<Ids>& prompts,
                                       const GenerateOptions& options = {});

}  // namespace tare::models
