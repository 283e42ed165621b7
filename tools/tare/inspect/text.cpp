// Inspects text files. Text has no signature, so the first lines decide whether a file is JSON Lines, word
// vectors, a table or plain lines.
#include <tare/data/csv.h>
#include <tare/data/text.h>

#include <map>

#include "base/fail.h"
#include "csv/layout.h"
#include "csv/numbers.h"
#include "formats/json_lines.h"
#include "tare/inspect/inspect.h"
#include "text/embeddings.h"
#include "text/line_reader.h"
#include "text/utf8.h"

namespace tare::tool {
namespace {

using Words = std::vector<std::string>;

bool is_number(const std::string& word) { return data::parse_number(word, '.').has_value(); }

bool is_vector(const Words& words) {
  return words.size() >= 3 && std::all_of(words.begin() + 1, words.end(), is_number);
}

/// Returns "word2vec" or "glove", or an empty string if the file does not hold word vectors.
std::string vector_format(const std::string& path, const std::string& encoding) {
  data::LineReader reader(path, {.encoding = encoding, .skip_blank = true});
  std::array<Words, 2> lines;
  for (Words& words : lines) {
    const std::string_view line = reader.next().value_or("");
    if (line.find('\t') != std::string_view::npos) return "";
    words = data::split_words(line);
  }
  const auto& [first, second] = lines;
  if (!is_vector(second)) return "";
  if (first.size() == 2 && is_number(first[0]) && first[1] == std::to_string(second.size() - 1))
    return "word2vec";
  return is_vector(first) && !(is_number(first[0]) && is_number(second[0])) ? "glove" : "";
}

/// A file is a table if it is named .csv or .tsv, or if a separator was given. Otherwise most of its first
/// rows must have the same number of fields, and a row with a single field must be a number.
bool is_table(const std::string& path, const data::CsvOptions& options) {
  std::string name = path.substr(path.rfind('/') + 1);
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  if (name.ends_with(".csv") || name.ends_with(".tsv") || options.separator) return true;
  try {
    const data::Head head = data::read_head(path, options);
    const std::size_t regular = std::ranges::count_if(head.rows, [&](const data::HeadRow& row) {
      return row.fields.size() == head.usual_fields && (row.fields.size() > 1 || is_number(row.fields[0]));
    });
    return regular >= 2 && 3 * regular >= 2 * head.rows.size();
  } catch (const FileError&) {
    return false;
  }
}

Report inspect_vectors(const std::string& path, const std::string& format, const std::string& encoding) {
  FieldReport words{"word", "text", {-1}}, vectors{"vector", "float32"};
  std::int64_t records = 0;
  data::for_each_vector(path, {encoding}, [&](std::string_view word, std::span<const float> vector) {
    ++records;
    words.add(word);
    vectors.shape = {std::ssize(vector)};
    for (const float value : vector) vectors.sum += value;
  });
  return {format, records, {words, vectors}};
}

/// Finds the `columns` that the CSV reader refuses, marks them as text in `options`, and adds the reasons to
/// `doubts`. It bisects the columns, to keep the number of passes over the file small.
void find_doubtful(const std::string& path, std::span<const std::string> columns, data::CsvOptions& options,
                   std::vector<std::string>& doubts) {
  data::CsvOptions some = options;
  some.inputs = {columns.begin(), columns.end()};
  try {
    data::describe_csv(path, some);
  } catch (const FileError& error) {
    if (columns.size() > 1) {
      find_doubtful(path, columns.first(columns.size() / 2), options, doubts);
      return find_doubtful(path, columns.subspan(columns.size() / 2), options, doubts);
    }
    options.text.push_back(columns[0]);
    some.text = options.text;
    data::describe_csv(path, some);  // If this throws too, the problem is with the file, not the column.
    doubts.emplace_back(error.what());
  }
}

/// Describes the table. Where the reader would refuse an ambiguity, this picks an answer and notes it in
/// `doubts`.
data::Table described(const std::string& path, data::CsvOptions& options, std::vector<std::string>& doubts) {
  try {
    return data::describe_csv(path, options);
  } catch (const FileError& error) {
    if (!options.header &&
        std::string_view(error.what()).find("is the header or data;") != std::string_view::npos) {
      doubts.push_back(text("{}. It is shown as the header", error.what()));
      options.header = true;
      return described(path, options, doubts);
    }
  }
  find_doubtful(path, data::find_layout(path, options).names, options, doubts);
  return data::describe_csv(path, options);
}

Report inspect_json_lines(const std::string& path, const std::string& encoding) {
  Report report{"jsonl"};
  std::map<std::string, FieldReport> fields;
  for (const data::Sample& line :
       data::json_lines_as_they_are(path, {.dtype = float64, .encoding = encoding})) {
    ++report.records;
    for (const auto& [name, x] : line.inputs) {
      const bool is_text = x.dtype() == uint8;
      FieldReport& field =
          fields.try_emplace(name, FieldReport{name, is_text ? "text" : to_string(x.dtype()), x.shape()})
              .first->second;
      for (int axis = 0; axis < field.shape.rank(); ++axis) {
        if (is_text || axis >= x.rank() || x.shape()[axis] != field.shape[axis]) field.shape[axis] = -1;
      }
      field.add(x);
      --field.missing;
    }
  }
  for (const auto& [name, field] : fields) report.fields.emplace_back(field).missing += report.records;
  return report;
}

Report inspect_table(const std::string& path, data::CsvOptions options) {
  options.dtype = float64;
  options.missing = data::Missing::fill;
  options.round_integers = true;
  std::vector<std::string> doubts;
  const data::Table table = described(path, options, doubts);
  options.like = table;
  options.decimal = table.decimal;
  Report report{table.separator == '\t' ? "tsv" : "csv", table.rows};
  report.doubts = doubts;
  report.details =
      text("{}, decimal mark '{}'", table.header ? "a header" : "no header", std::string{table.decimal});
  if (table.separator != '\t') report.details += text(", separator '{}'", std::string{table.separator});
  for (const auto& [name, kind, categories, missing] : table.columns) {
    report.fields.push_back({name, kind == data::ColumnKind::numeric ? "float64" : to_string(kind),
                             kind == data::ColumnKind::text ? Shape{-1} : Shape{}, missing});
    // Cancels the -1 that each missing category will add.
    if (kind == data::ColumnKind::categorical) report.fields.back().sum = missing;
  }
  for (const data::Sample& row : data::csv(path, options)) {
    for (auto field = report.fields.begin(); const auto& [name, x] : row.inputs) field++->add(x);
  }
  return report;
}

Report inspect_lines(const std::string& path, const std::string& encoding) {
  Report report{"text", 0, {{"line", "text", {-1}}}};
  data::LineReader lines(path, {.encoding = encoding});
  for (; const std::optional<std::string_view> line = lines.next(); ++report.records)
    report.fields[0].add(*line);
  return report;
}

}  // namespace

Report inspect_text(const std::string& path, const data::CsvOptions& options) {
  const std::string& encoding = options.encoding;
  data::LineReader first(path, {.encoding = encoding, .skip_blank = true});
  if (const std::string_view line = data::trimmed(first.next().value_or(""));
      line.starts_with('{') && line.ends_with('}') && line.find("\":") != line.npos)
    return inspect_json_lines(path, encoding);
  if (const std::string format = options.separator ? "" : vector_format(path, encoding); !format.empty())
    return inspect_vectors(path, format, encoding);
  return is_table(path, options) ? inspect_table(path, options) : inspect_lines(path, encoding);
}

}  // namespace tare::tool
