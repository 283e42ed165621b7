// The decoding loop: a prefill of the prompts, and then one compiled step for each new token.
#include <tare/core/autograd.h>
#include <tare/core/compile.h>
#include <tare/ops/assemble.h>
#include <tare/ops/index.h>
#include <tare/ops/sequence.h>
#include <tare/ops/view.h>

#include "basics/errors.h"
#include "inference/sampler.h"

namespace tare::models {
namespace {

constexpr std::int64_t default_new_tokens = 256;
/// The prefill processes this many positions at a time, which bounds the memory for activations.
constexpr std::int64_t prefill_chunk = 512;

std::int64_t longest_of(const std::vector<Ids>& prompts) {
  return std::ssize(std::ranges::max(prompts, {}, &Ids::size));
}

// The last token is never fed back, so it needs no position.
std::int64_t new_tokens_for(const CausalLM& model, const std::vector<Ids>& prompts,
                            const GenerateOptions& options) {
  if (std::ranges::any_of(prompts, &Ids::empty)) refuse<ValueError>("generate: a prompt has no tokens");
  const std::int64_t longest = longest_of(prompts), most = model.max_positions() - longest + 1;
  if (most < 1)
    refuse<ValueError>("generate: the prompt has {} tokens, but the model has only {} positions; shorten it",
                       longest, model.max_positions());
  const std::int64_t count = options.max_new_tokens.value_or(std::min(default_new_tokens, most));
  if (count < 0 || count > most) {
    refuse<ValueError>(
        "generate: max_new_tokens is {}, but after a prompt of {} tokens the model's {} positions "
        "allow 0 to {}",
        count, longest, model.max_positions(), most);
  }
  return count;
}

/// Fills the KV cache, and returns the logits after each prompt. Shorter prompts are padded on the right. No
/// real token attends to the padding: the prompt's tokens come before it, and each new token overwrites the
/// padding at its own position.
Tensor prefill(const CausalLM& model, const std::vector<Ids>& prompts, std::span<const nn::KVCache> cache) {
  const Device device = nn::device_of(model);
  const Tensor ids = with_lengths(pad_sequences(prompts), {}).to(device);
  Tensors last(prompts.size());
  for (std::int64_t first = 0; first < ids.shape()[1]; first += prefill_chunk) {
    const Tensor chunk = slice(ids, 1, {first, first + prefill_chunk});
    const std::int64_t end = first + chunk.shape()[1];
    const Tensor positions = broadcast_to(arange(first, end, 1, {int64, device}), chunk.shape());
    const Tensor hidden = model.hidden_states(chunk, positions, cache);
    for (std::int64_t i = 0; i < std::ssize(prompts); ++i) {
      const std::int64_t at = std::ssize(prompts[i]) - 1;
      if (at >= first && at < end) last[i] = hidden[i][at - first].clone();
    }
  }
  return model.logits(stack(last));
}

std::vector<std::string> continuations(const CausalLM& model, const Tokenizer& tokenizer,
                                       const std::vector<Ids>& prompts, const GenerateOptions& options) {
  std::vector<std::string> texts(prompts.size());
  std::vector<TextStream> streams(prompts.size(), TextStream(tokenizer, {.skip_special_tokens = true}));
  const auto append = [&](std::size_t prompt, const std::string& piece) {
    texts[prompt] += piece;
    if (options.on_text && !piece.empty()) options.on_text(prompt, piece);
  };
  const Ids stop_tokens = Sampler(model, options).stop_tokens;
  GenerateOptions decoding = options;
  decoding.on_token = [&](std::size_t prompt, std::int64_t id) {
    if (options.on_token) options.on_token(prompt, id);
    if (std::ranges::count(stop_tokens, id) == 0) append(prompt, streams[prompt].add(id));
  };
  generate_ids(model, prompts, decoding);
  for (std::size_t i = 0; i < prompts.size(); ++i) append(i, streams[i].finish());
  return texts;
}

}  // namespace

std::vector<Ids> generate_ids(const CausalLM& model, const std::vector<Ids>& prompts,
                              const GenerateOptions& options) {
  const Sampler sampler(model, options);
  std::vector<Ids> results(prompts.size());
  const std::int64_t count = prompts.empty() ? 0 : new_tokens_for(model, prompts, options);
  if (count == 0) return results;

  const NoGrad no_grad;
  const nn::Training training(false);
  const Device device = nn::device_of(model);
  const std::vector<nn::KVCache> cache = model.new_cache(longest_of(prompts) + count - 1);
  const auto step = compile(
      [&](const Tensor& ids, const Tensor& positions) {
        return model.logits(model.hidden_states(ids.to(device), positions.to(device), cache));
      },
      {.trace_once = true});

  // A finished sequence repeats its last step until every sequence has finished.
  const std::int64_t batch = std::ssize(prompts);
  Ids latest, positions;
  std::vector<std::set<std::int64_t>> seen;
  for (const Ids& prompt : prompts) {
    latest.push_back(prompt.back());
    positions.push_back(std::ssize(prompt) - 1);
    seen.emplace_back(prompt.begin(), prompt.end());
  }
  std::vector<bool> has_ended(batch);
  for (std::int64_t done = 0; done < count && std::ranges::count(has_ended, false) > 0; ++done) {
    const Tensor next = done == 0
                            ? prefill(model, prompts, cache)
                            : step(Tensor::from(latest, {batch, 1}), Tensor::from(positions, {batch, 1}));
    std::vector<float> logits = next.to_vector<float>();
    const std::int64_t vocabulary = next.shape()[-1];
    for (std::int64_t i = 0; i < batch; ++i) {
      if (has_ended[i]) continue;
      latest[i] = sampler.pick(std::span(logits).subspan(i * vocabulary, vocabulary), seen[i]);
      ++positions[i];
      seen[i].insert(latest[i]);
      results[i].push_back(latest[i]);
      has_ended[i] = std::ranges::count(sampler.stop_tokens, latest[i]) > 0;
      if (options.on_token) options.on_token(i, latest[i]);
    }
  }
  return results;
}

std::vector<std::string> generate_batch(const CausalLM& model, const Tokenizer& tokenizer,
                                        const std::vector<std::string>& prompts,
                                        const GenerateOptions& options) {
  std::vector<Ids> encoded;
  for (const std::string& prompt : prompts) {
    Ids& ids = encoded.emplace_back(tokenizer.encode(prompt));
    if (const auto start = tokenizer.special_tokens().bos; ids.empty() && start) ids = {*start};
  }
  return continuations(model, tokenizer, encoded, options);
}

std::string generate(const CausalLM& model, const Tokenizer& tokenizer, std::string_view prompt,
                     const GenerateOptions& options) {
  return generate_batch(model, tokenizer, {std::string(prompt)}, options)[0];
}

std::string reply(const CausalLM& model, const Tokenizer& tokenizer, const std::vector<Message>& messages,
                  const GenerateOptions& options, const std::optional<ChatFormat>& format) {
  const ChatFormat own = format ? *format : chat_format(tokenizer);
  GenerateOptions until_end = options;
  if (const Ids end = tokenizer.encode(own.end_of_turn, {.add_special_tokens = false}); end.size() == 1) {
    until_end.stop_tokens = Sampler(model, options).stop_tokens;
    until_end.stop_tokens->push_back(end[0]);
  }
  return continuations(model, tokenizer, {chat_prompt(tokenizer, messages, own)}, until_end)[0];
}

}  // namespace tare::models
