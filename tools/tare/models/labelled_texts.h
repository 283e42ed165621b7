#pragma once

#include <tare/data/csv.h>

namespace tare::tool {

struct LabelledTexts {
  std::vector<std::string> texts, labels;  ///< One entry for each row.
  std::vector<std::string> classes;        ///< The distinct labels, sorted. Numbers are sorted by value.
};

struct TextColumns {
  std::string text, label;  ///< If empty, the column is detected by its name, or as one of only two.
};

/// Reads a CSV file of texts and labels. With `for_training`, the file must have at least two classes, and
/// labels that recur. A validation file need not.
LabelledTexts read_labelled_texts(const std::string& path, data::CsvOptions options,
                                  const TextColumns& columns, bool for_training);

}  // namespace tare::tool
