// Text has no signature, so its first lines decide whether it is word vectors, a table or just lines.
#include <tare/data/csv.h>
#include <tare/data/text.h>

#include "csv/head.h"
#include "csv/numbers.h"
#include "runtime/fail.h"
#include "tare/inspect/inspect.h"
#include "text/embeddings.h"
#include "text/line_reader.h"

namespace tare::tool {
namespace {

using Words = std::vector<std::string>;

bool is_number(const std::string& word) { return data::parse_number(word, '.').has_value(); }

bool is_vector(const Words& words) {
  return words.size() >= 3 && std::all_of(words.begin() + 1, words.end(), is_number);
}

/// Empty if it holds no word vectors.
std::string vector_format(const std::string& path) {
  data::LineReader reader(path, {.skip_blank = true});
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

/// Most rows of a table split alike, or are one number. One that is irregular is known by its name.
bool is_table(const std::string& path) {
  std::string name = path.substr(path.rfind('/') + 1);
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  if (name.ends_with(".csv") || name.ends_with(".tsv")) return true;
  try {
    const data::Head head = data::read_head(path, {});
    const std::size_t regular = std::ranges::count_if(head.rows, [&](const data::HeadRow& row) {
      return row.fields.size() == head.usual_fields && (row.fields.size() > 1 || is_number(row.fields[0]));
    });
    return regular >= 2 && 3 * regular >= 2 * head.rows.size();
  } catch (const FileError&) {
    return false;
  }
}

Report inspect_vectors(const std::string& path, const std::string& format) {
  FieldReport words{"word", "text", {-1}}, vectors{"vector", "float32"};
  std::int64_t records = 0;
  data::for_each_vector(path, [&](std::string_view word, std::span<const float> vector) {
    ++records;
    words.add(word);
    vectors.shape = {std::ssize(vector)};
    for (const float value : vector) vectors.sum += value;
  });
  return {format, records, {words, vectors}};
}

Report inspect_table(const std::string& path) {
  data::CsvOptions options{.dtype = float64, .missing = data::Missing::fill, .round_integers = true};
  const data::Table table = options.like.emplace(data::describe_csv(path, options));
  options.decimal = table.decimal;
  Report report{table.separator == '\t' ? "tsv" : "csv", table.rows};
  report.details =
      text("{}, decimal mark '{}'", table.header ? "a header" : "no header", std::string{table.decimal});
  if (table.separator != '\t') report.details += text(", separator '{}'", std::string{table.separator});
  for (const auto& [name, kind, categories, missing] : table.columns) {
    report.fields.push_back({name, kind == data::ColumnKind::numeric ? "float64" : to_string(kind),
                             kind == data::ColumnKind::text ? Shape{-1} : Shape{}, missing});
    if (kind == data::ColumnKind::categorical) report.fields.back().sum = missing;  // Each will add -1.
  }
  for (const data::Sample& row : data::csv(path, options)) {
    for (auto field = report.fields.begin(); const auto& [name, x] : row.inputs) field++->add(x);
  }
  return report;
}

Report inspect_lines(const std::string& path) {
  Report report{"text", 0, {{"line", "text", {-1}}}};
  data::LineReader lines(path, {});
  for (; const std::optional<std::string_view> line = lines.next(); ++report.records)
    report.fields[0].add(*line);
  return report;
}

}  // namespace

Report inspect_text(const std::string& path) {
  if (const std::string format = vector_format(path); !format.empty()) return inspect_vectors(path, format);
  return is_table(path) ? inspect_table(path) : inspect_lines(path);
}

}  // namespace tare::tool
