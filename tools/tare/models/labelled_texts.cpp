#include "tare/models/labelled_texts.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <cmath>
#include <set>

#include "base/fail.h"
#include "text/utf8.h"

namespace tare::tool {
namespace {

using Names = std::vector<std::string>;

const Names usual_text_names{"text",  "sentence", "review",  "message",
                             "tweet", "comment",  "content", "utterance"};
const Names usual_label_names{"label", "labels", "class", "category", "target", "sentiment", "intent"};

Names names_in(const data::Table& table) {
  Names names;
  for (const data::Column& column : table.columns) names.push_back(column.name);
  return names;
}

/// Returns the name of the `asked` column or, if `asked` is empty, the first `usual` name that the file has.
std::optional<std::string> find_column(const Names& names, const std::string& asked, const Names& usual) {
  for (const std::string& wanted : asked.empty() ? usual : Names{asked}) {
    for (const std::string& name : names) {
      if (data::folded(name) == data::folded(wanted)) return name;
    }
  }
  return std::nullopt;
}

/// Describes the table. When every row is text, the reader cannot tell whether the first is a header, so a
/// recognised column name is taken as proof that it is.
data::Table describe(const std::string& path, const data::CsvOptions& options, const TextColumns& columns) {
  if (!options.header && options.names.empty()) {
    data::CsvOptions with_header = options;
    with_header.header = true;
    data::Table table = data::describe_csv(path, with_header);
    if (find_column(names_in(table), columns.text, usual_text_names) ||
        find_column(names_in(table), columns.label, usual_label_names))
      return table;
  }
  return data::describe_csv(path, options);
}

std::size_t bytes_in(const Names& column) {
  std::size_t bytes = 0;
  for (const std::string& value : column) bytes += value.size();
  return bytes;
}

std::optional<double> number_in(const std::string& label) {
  double value = 0;
  const auto [end, error] = std::from_chars(label.data(), label.data() + label.size(), value);
  return error == std::errc() && *end == '\0' && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

Names sorted_classes(const Names& labels, const std::string& path) {
  const std::set<std::string> distinct(labels.begin(), labels.end());
  Names classes(distinct.begin(), distinct.end());
  std::ranges::stable_sort(classes, {}, number_in);
  for (std::size_t i = 0; i < classes.size(); ++i) {
    const std::optional<double> value = number_in(classes[i]);
    if (value && *value != std::floor(*value))
      fail<FileError>("{}: the label {} is a score, but a classifier needs classes: words or whole numbers",
                      path, classes[i]);
    if (value && i > 0 && value == number_in(classes[i - 1]))
      fail<FileError>("{}: the labels {} and {} are the same number; write them the same way", path,
                      classes[i - 1], classes[i]);
  }
  return classes;
}

}  // namespace

LabelledTexts read_labelled_texts(const std::string& path, data::CsvOptions options,
                                  const TextColumns& columns, bool for_training) {
  options.missing_values.clear();  // "None" is a label like any other.
  const data::Table table = describe(path, options, columns);
  const Names names = names_in(table);
  std::optional<std::string> text = find_column(names, columns.text, usual_text_names),
                             label = find_column(names, columns.label, usual_label_names);
  const bool is_pair =
      names.size() == 2 && (text || columns.text.empty()) && (label || columns.label.empty());
  const bool goes_by_length = is_pair && !text && !label;
  if (is_pair && !text) text = names[names[0] == label ? 1 : 0];
  if (is_pair && !label) label = names[names[0] == text ? 1 : 0];
  if (!text || !label || text == label) {
    fail<FileError>(
        "{}: cannot tell which columns to use; pass --text-column and --label-column. The columns are: {}",
        path, fmt::to_string(fmt::join(names, ", ")));
  }

  options.header = table.header;
  options.text = options.inputs = {*text, *label};
  LabelledTexts rows;
  for (const data::Sample& row : data::csv(path, options)) {
    rows.texts.push_back(data::to_text(row.inputs[*text]));
    rows.labels.push_back(data::to_text(row.inputs[*label]));
  }
  if (goes_by_length && bytes_in(rows.labels) > bytes_in(rows.texts)) {
    std::swap(rows.texts, rows.labels);
    std::swap(text, label);
  }
  rows.classes = sorted_classes(rows.labels, path);
  const bool recur = rows.classes.size() < rows.labels.size() || rows.labels.size() <= 10;
  if (for_training && (rows.classes.size() < 2 || !recur)) {
    fail<FileError>(
        "{}: the column '{}' has {} different labels in {} rows, expected at least two classes that recur; "
        "choose another column with --label-column",
        path, *label, rows.classes.size(), rows.labels.size());
  }
  return rows;
}

}  // namespace tare::tool
