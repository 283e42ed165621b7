// Converts the rows of a table to samples.
#include <cmath>
#include <limits>

#include "base/fail.h"
#include "csv/names.h"
#include "csv/table_reader.h"
#include "files/host_tensor.h"
#include "pipeline/records.h"
#include "pipeline/stage.h"
#include "text/utf8.h"

namespace tare::data {
namespace {

/// Returns false for a whole number that T cannot represent exactly.
template <class T>
bool is_exact(const Number& number) {
  if (!number.is_whole) return true;
  const auto held = static_cast<T>(number.value);
  return number.whole && held < T(0x1p63) && static_cast<std::int64_t>(held) == *number.whole;
}

template <class T>
Tensor scalar(T value) {
  Tensor result = host_tensor({}, dtype_of<T>);
  memory_of<T>(result)[0] = value;
  return result;
}

/// Reads one file's rows as samples. T is the type of numeric columns. The schema must already have all
/// kinds, all categories and the decimal mark.
template <class T>
class CsvRecords final : public RecordReader {
 public:
  CsvRecords(const std::string& path, std::shared_ptr<const Schema> schema)
      : schema_(std::move(schema)), options_(schema_->options), row_(path, *schema_) {}

  std::optional<Sample> next() override {
    if (!row_.next()) return {};
    const std::vector<Choice>& targets = schema_->targets;
    if (!options_.packed) return Sample{named(schema_->inputs, input_names_), named(targets, target_names_)};
    const bool is_label = targets.size() == 1 && column(targets[0]).kind != ColumnKind::numeric;
    return Sample{packed(schema_->inputs), is_label ? field(targets[0]) : packed(targets)};
  }
  std::int64_t place() const override { return row_.line(); }

 private:
  const Column& column(const Choice& choice) const { return schema_->columns[choice.column]; }

  /// Returns whether column `i` is missing. Throws a FileError if missing values are not allowed.
  bool lacks(std::size_t i) const {
    if (!is_missing(row_[i], options_)) return false;
    if (options_.missing == Missing::error && !row_.is_overflow(i)) {
      fail<FileError>(
          "{} is a missing value; the option `missing` can make it NaN or fill it in, and `missing_values` "
          "says what counts as one",
          row_.quote(i));
    }
    return true;
  }

  Number parsed(std::size_t i) const {
    const std::optional<Number> number = parse_number(row_[i], *options_.decimal);
    if (!number) row_.refuse_as_number(i);
    return *number;
  }

  T real(std::size_t i) const {
    if (lacks(i))
      return options_.missing == Missing::fill ? T(options_.fill) : std::numeric_limits<T>::quiet_NaN();
    const Number number = parsed(i);
    if (std::abs(number.value) > std::numeric_limits<T>::max() && !std::isinf(number.value)) {
      fail<FileError>("{} is too large for float32; set the option `dtype` to float64", row_.quote(i));
    }
    if (!options_.round_integers && !is_exact<T>(number)) {
      fail<FileError>(
          "{} would lose digits as {}; set the option `round_integers`{}, or name the column in `{}`",
          row_.quote(i), options_.dtype, is_exact<double>(number) ? ", set `dtype` to float64" : "",
          options_.packed ? "drop"
          : number.whole  ? "integer"
                          : "text");
    }
    return static_cast<T>(number.value);
  }

  std::int64_t integer(std::size_t i) const {
    if (lacks(i)) {
      const double fill = options_.fill;
      if (options_.missing == Missing::fill && std::trunc(fill) == fill && std::abs(fill) < 0x1p63)
        return static_cast<std::int64_t>(fill);
      fail<FileError>(
          "{} is a missing integer; set the option `missing` to Missing::fill, and the option `fill` to a "
          "whole number",
          row_.quote(i));
    }
    const Number number = parsed(i);
    if (number.whole) return *number.whole;
    // NumPy's savetxt() writes labels as 1.000000000000000000e+00.
    if (std::trunc(number.value) == number.value && std::abs(number.value) < 0x1p53)
      return static_cast<std::int64_t>(number.value);
    fail<FileError>("{} is not a whole number that fits in int64", row_.quote(i));
  }

  std::int64_t category(std::size_t i) const {
    const Vocabulary& categories = schema_->columns[i].categories;
    if (lacks(i)) return categories.unknown().value_or(-1);
    for (std::int64_t id = 0; is_boolean(row_[i]) && !categories.contains(row_[i]) && id < categories.size();
         ++id) {
      if (is_one_of(row_[i], {categories.word(id)})) return id;
    }
    if (categories.contains(row_[i]) || categories.unknown()) return categories.id(row_[i]);
    fail<FileError>(
        "{} is not among its {} categories; to accept new categories, give that column's vocabulary in the "
        "option `like` an unknown id",
        row_.quote(i), categories.size());
  }

  Tensor field(const Choice& choice) const {
    const std::size_t i = choice.column;
    switch (column(choice).kind) {
      case ColumnKind::numeric: return scalar(real(i));
      case ColumnKind::integer: return scalar(integer(i));
      case ColumnKind::categorical: return scalar(category(i));
      case ColumnKind::text: break;
    }
    return from_text(lacks(i) ? "" : row_[i]);
  }

  /// Returns one field per choice. `names` caches the names between rows, because adding fields one by one
  /// takes quadratic time.
  Fields named(const std::vector<Choice>& choices, Fields& names) const {
    for (std::size_t i = names.size(); i < choices.size(); ++i) names.set(choices[i].name, scalar(T()));
    return names.map([this, next = choices.begin()](const Tensor&) mutable { return field(*next++); });
  }

  std::int64_t width(const Choice& choice) const {
    return column(choice).kind == ColumnKind::categorical ? column(choice).categories.size() : 1;
  }

  Tensor packed(const std::vector<Choice>& choices) const {
    if (choices.empty()) return {};
    std::int64_t total = 0;
    for (const Choice& choice : choices) total += width(choice);
    Tensor vector = host_tensor({total}, dtype_of<T>);
    T* out = memory_of<T>(vector).data();
    for (const Choice& choice : choices) {
      if (column(choice).kind == ColumnKind::categorical) {
        std::fill_n(out, width(choice), T(0));
        if (const std::int64_t id = category(choice.column); id >= 0) out[id] = 1;
      } else {
        *out = real(choice.column);
      }
      out += width(choice);
    }
    return vector;
  }

  std::shared_ptr<const Schema> schema_;
  const CsvOptions& options_;
  TableReader row_;
  Fields input_names_, target_names_;
};

void settle(Schema& schema, const Files& files) {
  const auto is_open = [](const SchemaColumn& c) {
    return c.is_used && (!c.is_stated || c.needs_categories());
  };
  if (!schema.options.decimal || std::ranges::any_of(schema.columns, is_open)) {
    const Table table = scan(files, schema);
    schema.options.decimal = table.decimal;
    for (std::size_t i = 0; i < table.columns.size(); ++i)
      static_cast<Column&>(schema.columns[i]) = table.columns[i];
  }
  for (const SchemaColumn& column : schema.columns) {
    if (schema.options.packed && column.is_used && column.kind == ColumnKind::text) {
      fail<FileError>(
          "{}: the column {} is text, which cannot be packed; name it in the option `drop` or `categorical`",
          files.paths()[0], shown(column.name));
    }
  }
}

/// Returns a description that changes with every setting that affects the samples, for disk caches.
std::string description(const Schema& schema) {
  const CsvOptions& options = schema.options;
  std::string settings = text("{} {} {} {} {} {} {} {} {}", options.packed, options.dtype,
                              static_cast<int>(options.missing), options.fill, options.round_integers,
                              options.skip_totals ? 1 + static_cast<int>(*options.skip_totals) : 0,
                              std::string{*options.decimal}, options.quotes, options.encoding);
  const auto add = [&](const std::vector<std::string>& words) {
    for (const std::string& word : words) settings += text(" {}:{}", word.size(), word);
    settings += ';';
  };
  add(options.missing_values);
  for (const auto& [path, file] : schema.files) {
    settings += text("{} {}", std::string{file.layout.separator}, file.layout.lines_above);
    add(file.layout.names);
  }
  for (const auto* choices : {&schema.inputs, &schema.targets}) {
    for (const Choice& choice : *choices) {
      const Column& column = schema.columns[choice.column];
      add({choice.name, to_string(column.kind), std::to_string(column.categories.unknown().value_or(-1))});
      add(column.categories.words());
    }
    settings += '|';
  }
  return text("CSV, settings {:x}", std::hash<std::string>()(settings) >> 1U);
}

Categories categories_in(const Schema& schema) {
  Categories all;
  std::vector<std::string> order;
  for (const auto* choices : {&schema.inputs, &schema.targets}) {
    for (const Choice& choice : *choices) {
      const Column& column = schema.columns[choice.column];
      std::vector<std::string> words = column.categories.words();
      if (words.size() <= 2 && std::ranges::all_of(words, is_boolean) &&
          (words.size() < 2 || folded(words[0]) != folded(words[1])))
        std::ranges::transform(words, words.begin(), folded);
      if (column.kind != ColumnKind::text)
        all["the column " + shown(loosely(column.name))] = {Vocabulary(words), choices == &schema.targets};
      if (choices == &schema.inputs) order.push_back(column.name);
    }
  }
  if (schema.options.packed) all["the order of the packed columns"] = {Vocabulary(order), false, true};
  return all;
}

}  // namespace

Dataset csv(const Files& files, const CsvOptions& options) {
  const auto schema = std::make_shared<Schema>(files, options);
  settle(*schema, files);
  const auto open = [schema](const std::string& path) -> std::unique_ptr<RecordReader> {
    if (schema->options.dtype == float32) return std::make_unique<CsvRecords<float>>(path, schema);
    return std::make_unique<CsvRecords<double>>(path, schema);
  };
  return record_source(files, {description(*schema), "line", open, categories_in(*schema)});
}

}  // namespace tare::data
