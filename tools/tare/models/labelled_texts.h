#pragma once

#include <tare/data/csv.h>

namespace tare::tool {

struct LabelledTexts {
  std::vector<std::string> texts, labels;  ///< Of each row.
  std::vector<std::string> classes;        ///< The distinct labels, sorted; numbers by their value.
};

struct TextColumns {
  std::string text, label;  ///< One that is empty is found by its name, or as one of just two.
};

/// A file for validation may have any number of classes, so they are checked only `for_training`.
LabelledTexts read_labelled_texts(const std::string& path, data::CsvOptions options,
                                  const TextColumns& columns, bool for_training);

}  // namespace tare::tool
