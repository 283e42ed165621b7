// Turns the training file of `tare finetune` into batches.
#pragma once

#include <tare/models/datasets.h>
#include <tare/models/encoder.h>

#include "tare/models/labelled_texts.h"

namespace tare::tool {

struct TrainingFile {
  std::string path;
  data::CsvOptions reading = {};  ///< The encoding here also applies to plain text files.
  TextColumns columns = {};
  std::optional<models::ChatFormat> chat_format = {};
  std::optional<std::int64_t> batch = {}, length = {};
};

struct Batches {
  data::Dataset all;
  data::Dataset largest = all;  ///< No batch needs more memory than this dataset's first.
};

/// Returns a language model's batches, from plain text, JSON Lines with a "text" field, or chats.
Batches language_batches(const TrainingFile& file, const models::Model& model,
                         const models::Tokenizer& tokenizer);
Batches labelled_batches(const TrainingFile& file, const LabelledTexts& rows, const models::Classifier& model,
                         const models::Tokenizer& tokenizer);

// The next two functions make dummy batches, so that `tare plan` need not read the file.
/// Returns a full batch, followed by a short one such as may end an epoch.
data::Dataset blank_language_batches(const TrainingFile& file, const models::Model& model);
data::Batch largest_labelled_batch(const TrainingFile& file, const models::Model& model);

}  // namespace tare::tool
