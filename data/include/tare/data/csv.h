// Reads tables from CSV and TSV files, plain or gzipped. See docs/reference/text-files.md.
//
//   data::CsvOptions options{.targets = {"species"}, .drop = {"year"}, .packed = true};
//   options.like = data::describe_csv("train.csv", options);   // both files get the same ids
//   data::Dataset train = data::csv("train.csv", options), test = data::csv("test.csv", options);
//
// The separator, the decimal mark, the header and the kind of each column are detected from the content. If
// the content is ambiguous, the reader throws a FileError that names the line, the value and the option to
// set.
#pragma once

#include <tare/data/sources.h>

namespace tare::data {

/// How the values of a column are converted to tensors.
enum class ColumnKind : std::uint8_t {
  numeric,      ///< A scalar of the type CsvOptions::dtype.
  integer,      ///< An int64 scalar. This kind is never detected; request it with CsvOptions::integer.
  categorical,  ///< An int64 scalar: the id of the value in Column::categories.
  text,         ///< uint8 `[length]`. Detected for strings that seldom repeat, such as file names.
};
/// Returns the name of the kind, such as "numeric".
TARE_API std::string to_string(ColumnKind kind);

/// Describes one column of a table.
struct Column {
  /// The name from the header. An unnamed column is called by its number, starting from "1".
  std::string name = {};
  ColumnKind kind = ColumnKind::numeric;
  Vocabulary categories = {};  ///< The categories of a categorical column, in sorted order.
  /// The number of missing values.
  std::int64_t missing = 0;
};

/// Describes a table. describe_csv() returns a Table, and CsvOptions::like accepts one.
struct TARE_API Table {
  std::vector<Column> columns = {};
  /// The number of readable data rows.
  std::int64_t rows = 0;
  /// The number of malformed rows, which `rows` does not include. Reading such a row throws a FileError,
  /// which Dataset::skip_errors() can skip.
  std::int64_t bad_rows = 0;
  /// The separator of the first file.
  char separator = ',';
  /// The decimal mark.
  char decimal = '.';
  /// Whether the first file has a header row.
  bool header = false;

  /// Returns the column called `name`. If there is none, throws a ValueError that lists the columns.
  const Column& operator[](std::string_view name) const;
};

/// What csv() does with a missing value. With `nan` or `fill`, missing text is empty, and a missing category
/// gets its vocabulary's unknown id. Without an unknown id it is -1, or all zeros when packed.
enum class Missing : std::uint8_t {
  /// Throw a FileError.
  error,
  /// Use NaN for a missing number. A missing value in an integer column still throws a FileError.
  nan,
  /// Use CsvOptions::fill for a missing number or integer.
  fill,
};

/// Options for csv() and describe_csv(). If a column name in an option has no exact match, it is matched
/// ignoring case, accents, spaces and punctuation.
struct CsvOptions {
  /// The input columns. If empty, every column that is not in `targets` or `drop` is an input.
  std::vector<std::string> inputs = {};
  /// The target columns.
  std::vector<std::string> targets = {};
  /// The columns to ignore.
  std::vector<std::string> drop = {};
  /// Return the inputs as one vector of `dtype`, with categories one-hot encoded, instead of one named field
  /// per column. The targets are packed too, except that a single categorical or integer target stays an
  /// int64 scalar. Text columns cannot be packed.
  bool packed = false;
  /// The type of numeric columns: float32 or float64.
  DType dtype = float32;

  /// Columns named in `numeric`, `integer`, `categorical` or `text` get that kind, instead of a detected one.
  std::vector<std::string> numeric = {}, integer = {}, categorical = {}, text = {};
  /// Use the columns, order, kinds and categories of another table. Give the training file's table to both
  /// readers, so that training and validation data get the same category ids. Trainer and concatenate()
  /// reject data sets whose ids differ.
  std::optional<Table> like = {};

  /// What to do with a missing value.
  Missing missing = Missing::error;
  /// The number that replaces a missing value when `missing` is Missing::fill.
  double fill = 0;
  /// The strings that mean a missing value, ignoring case. An empty field is always missing.
  std::vector<std::string> missing_values = {"NA",  "N/A",  "#N/A", "#NA",  "<NA>",
                                             "NaN", "-NaN", "NULL", "None", "?"};
  /// Allow whole numbers that `dtype` cannot hold exactly to be rounded. If false, they throw a FileError.
  bool round_integers = false;

  /// Whether the table starts with a header row. If absent, this is detected.
  std::optional<bool> header = {};
  /// Names for all the columns, which replace any names in the file.
  std::vector<std::string> names = {};
  /// The number of lines above the table. If absent, title rows are detected and skipped.
  std::optional<std::int64_t> skip_lines = {};
  /// Whether to skip rows of numbers that start with "Total" or a similar word. If absent, such a row throws
  /// a FileError.
  std::optional<bool> skip_totals = {};
  /// The field separator. If absent, it is detected: a comma, a semicolon, a tab, a bar or runs of spaces.
  std::optional<char> separator = {};
  /// The decimal mark, a point or a comma. The other character may then group thousands. If absent, the mark
  /// is detected.
  std::optional<char> decimal = {};
  /// If false, the double quote is an ordinary character.
  bool quotes = true;
  /// The text encoding. See TextOptions::encoding.
  std::string encoding = {};
};

/// Reads the files once, and returns each column's name, kind, categories and number of missing values. All
/// the files must have the same columns, in any order.
TARE_API Table describe_csv(const Files& files, const CsvOptions& options = {});

/// Returns a stream with one sample per row. The files are first scanned once, as in describe_csv(), unless
/// the options give `decimal` and the kind and categories of every column that is used. The files are opened
/// more than once, so they cannot be pipes.
TARE_API Dataset csv(const Files& files, const CsvOptions& options = {});

/// One row from read_rows().
struct TextRow {
  std::vector<std::string> fields;  ///< The fields, without any empty ones at the end of the row.
  /// The line on which the row starts, counting from 1.
  std::int64_t line;
};
/// Reads all the rows of a file as strings. Unlike csv(), it allows rows of different lengths. It uses only
/// the options `separator` (a comma by default), `skip_lines`, `quotes` and `encoding`.
TARE_API std::vector<TextRow> read_rows(const std::string& path, const CsvOptions& options = {});

}  // namespace tare::data
