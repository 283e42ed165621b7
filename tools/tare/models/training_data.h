// From the file of `tare finetune` to batches.
#pragma once

#include <tare/models/datasets.h>
#include <tare/models/encoder.h>

#include "tare/models/labelled_texts.h"

namespace tare::tool {

struct TrainingFile {
  std::string path;
  data::CsvOptions reading = {};  ///< Its encoding also applies to text.
  TextColumns columns = {};
  std::optional<models::ChatFormat> chat_format = {};
  std::optional<std::int64_t> batch = {}, length = {};
};

struct Batches {
  data::Dataset all;
  data::Dataset largest = all;  ///< Its first batch takes as much memory as any.
};

/// Of plain text, of JSON Lines with a "text", or of chats.
Batches language_batches(const TrainingFile& file, const models::Model& model,
                         const models::Tokenizer& tokenizer);
Batches labelled_batches(const TrainingFile& file, const LabelledTexts& rows, const models::Classifier& model,
                         const models::Tokenizer& tokenizer);

// For a plan that reads no file.
/// A full batch, and the short one that may end an epoch.
data::Dataset blank_language_batches(const TrainingFile& file, const models::Model& model);
data::Batch largest_labelled_batch(const TrainingFile& file, const models::Model& model);

}  // namespace tare::tool
