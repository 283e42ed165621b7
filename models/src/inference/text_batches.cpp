// embed() and classify(), which run an encoder on many texts in batches of similar length.
#include <tare/core/autograd.h>
#include <tare/models/encoder.h>
#include <tare/ops/reduce.h>
#include <tare/ops/sequence.h>

#include <numeric>

#include "basics/errors.h"

namespace tare::models {
namespace {

std::vector<Ids> encode_all(const Model& model, const Tokenizer& tokenizer,
                            const std::vector<std::string>& texts, const TextBatchOptions& options) {
  std::vector<Ids> all;
  for (const std::string& text : texts) {
    const Ids& ids = all.emplace_back(tokenizer.encode(text, {.max_length = options.max_length}));
    if (ids.empty()) refuse<ValueError>("text {} has no tokens", all.size());
    if (std::ssize(ids) <= model.max_positions()) continue;
    refuse<ValueError>(
        "text {} has {} tokens, but the model has only {} positions; split it, or give a length to truncate "
        "to",
        all.size(), ids.size(), model.max_positions());
  }
  return all;
}

/// Runs `function` on batches of the sequences, and returns its rows in the original order. `function` must
/// return one row for each sequence.
Tensor row_for_each(const Model& model, const std::vector<Ids>& sequences, std::int64_t batch_tokens,
                    const std::function<Tensor(const Tensor& ids)>& function) {
  const NoGrad no_grad;
  const nn::Training training(false);
  const auto run = [&](const std::vector<Ids>& batch) {
    return function(pad_sequences(batch).to(nn::device_of(model)));
  };
  std::vector<std::size_t> order(sequences.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return sequences[i].size(); });

  const std::int64_t width = run({{0}}).shape()[1];
  std::vector<float> rows(sequences.size() * width);
  for (std::span<const std::size_t> rest = order; !rest.empty();) {
    const auto count =
        std::clamp<std::int64_t>(batch_tokens / std::ssize(sequences[rest[0]]), 1, std::ssize(rest));
    std::vector<Ids> batch;
    for (const std::size_t i : rest.first(count)) batch.push_back(sequences[i]);
    const Tensor results = run(batch).to(Device::cpu());
    for (std::int64_t i = 0; i < count; ++i)
      results[i].copy_to(std::span(rows).subspan(rest[i] * width, width));
    rest = rest.subspan(count);
  }
  return Tensor::from(rows, {std::ssize(sequences), width});
}

}  // namespace

Tensor embed(const Encoder& model, const Tokenizer& tokenizer, const std::vector<std::string>& texts,
             const TextBatchOptions& options) {
  return row_for_each(model, encode_all(model, tokenizer, texts, options), options.batch_tokens,
                      [&](const Tensor& ids) { return mean(model(ids), 1); });
}

Tensor classify(const Classifier& model, const Tokenizer& tokenizer, const std::vector<std::string>& texts,
                const TextBatchOptions& options) {
  return row_for_each(model, encode_all(model, tokenizer, texts, options), options.batch_tokens,
                      [&](const Tensor& ids) { return model(ids); });
}

}  // namespace tare::models
