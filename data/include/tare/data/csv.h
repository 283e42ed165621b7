// Tables in CSV and TSV files, plain or gzipped.
//
//   data::CsvOptions options{.targets = {"species"}, .drop = {"year"}, .packed = true};
//   options.like = data::describe_csv("train.csv", options);   // both files get the same ids
//   data::Dataset train = data::csv("train.csv", options), test = data::csv("test.csv", options);
//
// The separator, the decimal mark, the header and the kind of each column are found from the
// content. Where that leaves a doubt, a FileError names the line, the value and the option that settles it.
#pragma once

#include <tare/data/sources.h>

namespace tare::data {

enum class ColumnKind : std::uint8_t {
  numeric,      ///< A scalar of CsvOptions::dtype.
  integer,      ///< An int64 scalar. Only on request.
  categorical,  ///< An int64 scalar: its id among the column's categories.
  text,         ///< As from_text() gives it. Words that seldom repeat, such as file names.
};
TARE_API std::string to_string(ColumnKind kind);

struct Column {
  std::string name = {};  ///< If the file gives none, its number from "1".
  ColumnKind kind = ColumnKind::numeric;
  Vocabulary categories = {};  ///< Sorted.
  std::int64_t missing = 0;
};

struct TARE_API Table {
  std::vector<Column> columns = {};
  std::int64_t rows = 0;
  /// Not among `rows`. Reading one is a FileError, which Dataset::skip_errors() can pass over.
  std::int64_t bad_rows = 0;
  char separator = ',';  ///< Of the first file, as is `header`.
  char decimal = '.';
  bool header = false;

  /// A name that is missing is a ValueError, which lists those there are.
  const Column& operator[](std::string_view name) const;
};

/// What a missing value gives. Where it is no error, text is empty, and a category is the unknown id of its
/// vocabulary, or else -1.
enum class Missing : std::uint8_t {
  error,
  nan,   ///< Still an error in an integer column.
  fill,  ///< CsvOptions::fill.
};

/// A name that no column has exactly may differ from one in case, spaces and punctuation.
struct CsvOptions {
  std::vector<std::string> inputs = {};  ///< If empty, all that are neither targets nor dropped.
  std::vector<std::string> targets = {};
  std::vector<std::string> drop = {};
  /// Rather than a named field for each column, give the inputs as one vector of `dtype`, with categories
  /// one-hot. Targets likewise, except that a lone categorical or integer one stays an int64 scalar.
  bool packed = false;
  DType dtype = float32;  ///< Or float64.

  /// Columns whose kind is not to be found from their values.
  std::vector<std::string> numeric = {}, integer = {}, categorical = {}, text = {};
  /// Take the columns, with their order, kinds and categories, from another file's table.
  std::optional<Table> like = {};

  Missing missing = Missing::error;
  double fill = 0;
  /// What stands for a missing value, in any case of letters, besides an empty field.
  std::vector<std::string> missing_values = {"NA",  "N/A",  "#N/A", "#NA",  "<NA>",
                                             "NaN", "-NaN", "NULL", "None", "?"};
  bool round_integers = false;  ///< Otherwise a whole number that `dtype` cannot hold exactly is an error.

  std::optional<bool> header = {};
  std::vector<std::string> names = {};          ///< For all columns, in place of any in the file.
  std::optional<std::int64_t> skip_lines = {};  ///< Those above the table. If absent, titles are recognised.
  std::optional<bool> skip_totals = {};         ///< Whether to leave out rows that start with "Total".
  std::optional<char> separator = {};  ///< If absent: a comma, a semicolon, a tab, a bar or runs of spaces.
  std::optional<char> decimal = {};    ///< '.' or ','. The other may then group thousands.
  bool quotes = true;                  ///< If not, '"' is a character like any other.
  std::string encoding = {};           ///< As in TextOptions.
};

/// Reads the files once. They must have the same columns, in any order.
TARE_API Table describe_csv(const Files& files, const CsvOptions& options = {});

/// A stream of the rows. It first reads the files as describe_csv() does, unless the options give `decimal`
/// and all kinds and categories.
TARE_API Dataset csv(const Files& files, const CsvOptions& options = {});

struct TextRow {
  std::vector<std::string> fields;  ///< Up to the last that is not empty.
  std::int64_t line;
};
/// The rows of a file as text, for one whose rows differ in length. Of the options it takes only `separator`,
/// which is a comma if absent, `skip_lines`, `quotes` and `encoding`.
TARE_API std::vector<TextRow> read_rows(const std::string& path, const CsvOptions& options = {});

}  // namespace tare::data
