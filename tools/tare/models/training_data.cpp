#include "tare/models/training_data.h"

#include <tare/data/json_lines.h>
#include <tare/data/text.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "base/fail.h"
#include "tensor/axes.h"
#include "text/utf8.h"

namespace tare::tool {
namespace {

constexpr std::int64_t usual_texts = 2, usual_labelled_texts = 16, usual_length = 512;

enum class Content : std::uint8_t { text, json_texts, chats };

std::string text_key(const TrainingFile& file) {
  return file.columns.text.empty() ? "text" : file.columns.text;
}

Content content_of(const TrainingFile& file) {
  std::string name = data::folded(file.path);
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  if (name.ends_with(".csv") || name.ends_with(".tsv")) {
    fail<FileError>(
        "{}: a language model learns from text or from JSON Lines of chats; a table of labelled texts is "
        "only for "
        "an encoder",
        file.path);
  }
  for (const data::Sample& first :
       data::text_lines(file.path, {.encoding = file.reading.encoding, .skip_blank = true}).take(1)) {
    const auto json = nlohmann::json::parse(data::to_text(first.inputs), nullptr, false);
    if (json.contains(text_key(file)) && !json.contains("messages")) return Content::json_texts;
    if (json.is_object() || name.ends_with(".jsonl") || name.ends_with(".json")) return Content::chats;
  }
  return Content::text;
}

void require_length_fits(const TrainingFile& file, const models::Model& model) {
  if (file.length > model.max_positions())
    fail<ValueError>("--length is {}, but the model has only {} positions", *file.length,
                     model.max_positions());
}

std::int64_t block_length(const TrainingFile& file, const models::Model& model) {
  return file.length.value_or(std::min(usual_length, model.max_positions()));
}

/// Batches samples with padding. The step is compiled again for every new width, so widths are rounded up to
/// a multiple, but never beyond the model's maximum length.
Batches in_padded_batches(const data::Dataset& samples, const TrainingFile& file, const models::Model& model,
                          std::int64_t usual_batch, std::int64_t multiple) {
  data::Sample longest;
  for (std::int64_t number = 1, most = -1; const data::Sample& sample : samples) {
    const std::int64_t length = Tensor(sample.inputs).shape()[0];
    if (length > model.max_positions()) {
      fail<ValueError>(
          "{}: sample {} has {} tokens, but the model has only {} positions; pass --length to truncate it",
          file.path, number, length, model.max_positions());
    }
    if (length > most) std::tie(most, longest) = std::pair(length, sample);
    ++number;
  }
  const std::int64_t size = std::min(file.batch.value_or(usual_batch), samples.size());
  const data::PaddingOptions padding{.multiple_of = std::gcd(multiple, model.max_positions())};
  const data::Dataset copies =
      data::from_function(size, [=](std::int64_t /*i*/, data::Random& /*random*/) { return longest; });
  return {samples.shuffle().padded_batch(size, padding), copies.padded_batch(size, padding)};
}

}  // namespace

Batches language_batches(const TrainingFile& file, const models::Model& model,
                         const models::Tokenizer& tokenizer) {
  require_length_fits(file, model);
  const Content content = content_of(file);
  const std::string& encoding = file.reading.encoding;
  if (content == Content::chats)
    return in_padded_batches(models::chats(file.path, tokenizer, {file.chat_format, file.length, encoding}),
                             file, model, usual_texts, 32);
  const data::Dataset lines =
      content == Content::text
          ? data::text_lines(file.path, {.encoding = encoding})
          : data::json_lines(file.path, {.inputs = {text_key(file)}, .encoding = encoding});
  return {models::token_blocks(lines, tokenizer, block_length(file, model))
              .shuffle()
              .batch(file.batch.value_or(usual_texts))};
}

Batches labelled_batches(const TrainingFile& file, const LabelledTexts& rows, const models::Classifier& model,
                         const models::Tokenizer& tokenizer) {
  require_length_fits(file, model);
  const data::Vocabulary classes(model.labels());
  const auto samples = std::make_shared<std::vector<std::pair<models::Ids, std::int64_t>>>();
  for (std::size_t i = 0; i < rows.texts.size(); ++i)
    samples->emplace_back(tokenizer.encode(rows.texts[i], {.max_length = file.length}),
                          classes.id(rows.labels[i]));
  const auto get = [samples](std::int64_t i, data::Random& /*random*/) {
    const auto& [ids, label] = (*samples)[i];
    return data::Sample{Tensor::from(ids), Tensor::from({label}, Shape())};
  };
  return in_padded_batches(data::from_function(std::ssize(*samples), get), file, model, usual_labelled_texts,
                           8);
}

data::Dataset blank_language_batches(const TrainingFile& file, const models::Model& model) {
  require_length_fits(file, model);
  const Tensor ids = Tensor::from(models::Ids(block_length(file, model)));
  const std::int64_t samples = file.batch.value_or(usual_texts);
  return data::from_function(samples + 1, [ids](std::int64_t /*i*/,
                                                data::Random& /*random*/) { return data::Sample{ids, ids}; })
      .batch(samples);
}

data::Batch largest_labelled_batch(const TrainingFile& file, const models::Model& model) {
  require_length_fits(file, model);
  const std::int64_t samples = file.batch.value_or(usual_labelled_texts);
  const Tensor ids = placeholder({samples, file.length.value_or(model.max_positions())}, int64);
  return {attach_lengths(ids, placeholder({samples}, int64)), placeholder({samples}, int64)};
}

}  // namespace tare::tool
