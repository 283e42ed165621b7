#include "csv/schema.h"

#include "base/fail.h"
#include "csv/names.h"
#include "text/utf8.h"

namespace tare::data {
namespace {

void check(const CsvOptions& options) {
  if (options.dtype != float32 && options.dtype != float64)
    fail<TypeError>("csv: got {} as the dtype, expected float32 or float64", options.dtype);
  if (options.decimal && options.decimal != '.' && options.decimal != ',') {
    fail<ValueError>("csv: got {} as the decimal mark, expected '.' or ','", shown({&*options.decimal, 1}));
  }
  if (const char c = options.separator.value_or(','); c == '"' || c == '\n' || c == '\r' || !is_ascii(c)) {
    fail<ValueError>("csv: the separator must be ASCII, and neither a quote nor a line end");
  }
  if (options.skip_lines.value_or(0) < 0) {
    fail<ValueError>("csv: got {} as skip_lines, expected at least 0", *options.skip_lines);
  }
}

/// Looks up the names in the options.
class Chooser {
 public:
  Chooser(const std::vector<SchemaColumn>& columns, std::string path)
      : path_(std::move(path)), names_(names_of(columns)), index_(names_), option_of_(names_.size()) {}

  /// Resolves the column names of one option. Throws if an earlier call has already chosen one of the
  /// columns.
  std::vector<Choice> choose(const std::vector<std::string>& names, const std::string& option) {
    std::vector<Choice> choices;
    for (const std::string& name : names) {
      const std::optional<std::size_t> column = index_.find(name);
      if (!column) {
        fail<FileError>("{}: there is no column {} for the option `{}`, only {}", path_, shown(name), option,
                        listed(names_));
      }
      if (is_chosen(*column)) {
        fail<ValueError>("csv: the column {} is in `{}` and again in `{}`", shown(name), option_of_[*column],
                         option);
      }
      option_of_[*column] = option;
      choices.push_back({name, *column});
    }
    return choices;
  }

  bool is_chosen(std::size_t column) const { return !option_of_[column].empty(); }

 private:
  std::string path_;
  std::vector<std::string> names_;
  NameIndex index_;
  std::vector<std::string> option_of_;
};

void choose_roles(Schema& schema, const std::string& path) {
  Chooser chooser(schema.columns, path);
  schema.inputs = chooser.choose(schema.options.inputs, "inputs");
  schema.targets = chooser.choose(schema.options.targets, "targets");
  chooser.choose(schema.options.drop, "drop");
  for (std::size_t i = 0; i < schema.columns.size() && schema.options.inputs.empty(); ++i) {
    if (!chooser.is_chosen(i)) schema.inputs.push_back({schema.columns[i].name, i});
  }
  for (const Choice& choice : schema.inputs) schema.columns[choice.column].is_used = true;
  for (const Choice& choice : schema.targets) schema.columns[choice.column].is_used = true;
}

void choose_kinds(Schema& schema, const std::string& path) {
  Chooser chooser(schema.columns, path);
  const auto state = [&](const std::vector<std::string>& names, ColumnKind kind) {
    for (const Choice& choice : chooser.choose(names, to_string(kind))) {
      schema.columns[choice.column].kind = kind;
      schema.columns[choice.column].is_stated = true;
    }
  };
  state(schema.options.numeric, ColumnKind::numeric);
  state(schema.options.integer, ColumnKind::integer);
  state(schema.options.categorical, ColumnKind::categorical);
  state(schema.options.text, ColumnKind::text);
}

/// Locates the schema's columns in one file. With the option `like`, the file may have extra columns, and may
/// lack unused ones.
void find_places(SchemaFile& file, const Schema& schema, const std::string& path,
                 const std::string& first_path) {
  const std::vector<std::string>& names = file.layout.names;
  const NameIndex index(names);
  std::vector<bool> taken(names.size());
  const bool by_name = schema.options.like && !file.layout.header.empty();
  bool agrees = by_name || names.size() == schema.columns.size();
  for (const SchemaColumn& column : schema.columns) {
    const std::optional<std::size_t> place = index.find(column.name);
    if (place ? taken[*place] : column.is_used || !by_name) agrees = false;
    if (place) taken[*place] = true;
    file.places.push_back(place);
  }
  if (!agrees) {
    fail<FileError>(
        "{}: it has the columns {}, but {} has {}; a column that it lacks must be in the option `drop`", path,
        listed(names), schema.options.like ? "the table in the option `like`" : first_path,
        listed(names_of(schema.columns)));
  }
}

}  // namespace

Schema::Schema(const Files& all, const CsvOptions& given) : options(given) {
  check(options);
  for (const std::string& path : all.paths()) files[path].layout = find_layout(path, options);

  const std::string& first = all.paths()[0];
  if (options.like) {
    for (const Column& column : options.like->columns) columns.push_back({column, false, true});
  } else {
    for (const std::string& name : files[first].layout.names) columns.push_back({{name}});
  }
  choose_roles(*this, first);
  choose_kinds(*this, first);
  for (auto& [path, file] : files) find_places(file, *this, path, first);
}

}  // namespace tare::data
