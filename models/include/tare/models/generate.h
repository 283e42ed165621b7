// Text from a language model. It is greedy unless there is a temperature, and then follows set_seed().
//
//   std::cout << models::generate(model, tokenizer, "The lighthouse keeper", {.max_new_tokens = 40});
//   models::reply(model, tokenizer, {{"user", "Hello!"}},
//                 {.temperature = 0.7, .on_text = [](std::size_t, std::string_view text) { std::cout << text;
//                 }});
#pragma once

#include <tare/models/causal_lm.h>
#include <tare/models/chat.h>

namespace tare::models {

struct GenerateOptions {
  /// If absent, 256 or as many as the model has positions for. More than that are a ValueError.
  std::optional<std::int64_t> max_new_tokens = {};
  double temperature = 0;                  ///< The logits are divided by it. With 0 the best token is taken.
  std::optional<std::int64_t> top_k = {};  ///< Draw among so many of the best.
  double top_p = 1;  ///< Then, among the fewest of the best whose probabilities add up to this.
  /// Above 1, it makes each token of the prompt or of the text so far less likely. If absent, the model's.
  std::optional<double> repetition_penalty = {};
  std::optional<Ids> stop_tokens = {};  ///< If absent, the model's.
  /// If not, the model's generation_config.json is not read, and so not refused for what Tare lacks.
  bool use_generation_config = true;
  /// Both get the number of the prompt. The pieces of text never split a character.
  std::function<void(std::size_t prompt, std::int64_t id)> on_token = {};
  std::function<void(std::size_t prompt, std::string_view text)> on_text = {};
};

/// What follows the prompt, without special tokens or the stop token.
TARE_API std::string generate(const CausalLM& model, const Tokenizer& tokenizer, std::string_view prompt,
                              const GenerateOptions& options = {});
/// The same for several prompts at once, of any lengths.
TARE_API std::vector<std::string> generate_batch(const CausalLM& model, const Tokenizer& tokenizer,
                                                 const std::vector<std::string>& prompts,
                                                 const GenerateOptions& options = {});
/// The assistant's next message. It also stops at the format's end of turn, if that is one token.
TARE_API std::string reply(const CausalLM& model, const Tokenizer& tokenizer,
                           const std::vector<Message>& messages, const GenerateOptions& options = {},
                           const std::optional<ChatFormat>& format = {});

/// The new ids of each prompt, with its stop token if it came to one. It does not call `on_text`.
TARE_API std::vector<Ids> generate_ids(const CausalLM& model, const std::vector<Ids>& prompts,
                                       const GenerateOptions& options = {});

}  // namespace tare::models
