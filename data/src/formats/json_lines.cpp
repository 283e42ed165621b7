#include "formats/json_lines.h"

#include <map>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "files/files.h"
#include "files/host_tensor.h"
#include "pipeline/records.h"
#include "pipeline/stage.h"
#include "text/line_reader.h"
#include "text/printable.h"
#include "text/utf8.h"

namespace tare::data {
namespace {

using Json = nlohmann::json;
constexpr int deepest = 64;
constexpr std::size_t most_keys = 4096;

/// The types in promotion order, except that text never mixes with another type. An empty list has the type
/// `none`.
enum class JsonType : std::uint8_t { none, boolean, integer, real, text };

JsonType type_of(const Json& value) {
  if (value.is_number()) return value.is_number_float() ? JsonType::real : JsonType::integer;
  if (!value.is_array()) return value.is_boolean() ? JsonType::boolean : JsonType::text;
  JsonType type = JsonType::none;
  for (const Json& item : value) type = std::max(type, item.is_null() ? JsonType::real : type_of(item));
  return type;
}

/// Reads a file's objects one at a time, as flattened keys and values. Null values are left out.
class JsonObjects {
 public:
  JsonObjects(const std::string& path, const JsonLinesOptions& options)
      : lines_(path, {.encoding = options.encoding, .skip_blank = true, .max_line = 64_MiB}) {}

  bool next() {
    const std::optional<std::string_view> line = lines_.next();
    if (!line) return false;
    require_shallow(*line);
    try {
      object_ = Json::parse(*line);
    } catch (const Json::exception& error) {
      const std::string_view what = error.what();
      const bool has_nan = line->find("NaN") != line->npos || line->find("Infinity") != line->npos;
      refuse(
          text("{} is not one JSON object: {}{}", shown(*line), printable(what.substr(what.find("] ") + 2)),
               has_nan ? "; JSON has no NaN or Infinity, so write null and give the option `defaults`" : ""));
    }
    if (!object_.is_object())
      refuse(text("{} is not one JSON object; write one object per line, as pandas does with lines=True",
                  shown(*line)));
    values.clear();
    flatten(object_, "");
    return true;
  }

  [[noreturn]] void refuse(const std::string& cause) const {
    fail<FileError>("{}, line {}: {}", lines_.path(), line(), cause);
  }
  std::int64_t line() const { return lines_.line(); }

  std::map<std::string, const Json*> values;

 private:
  /// Limits the nesting depth, because the functions that process a value are recursive.
  void require_shallow(std::string_view line) const {
    int depth = 0;
    bool is_in_string = false;
    for (std::size_t i = 0; i < line.size(); i += line[i] == '\\' ? 2 : 1) {
      is_in_string ^= line[i] == '"';
      if (!is_in_string)
        depth += line[i] == '[' || line[i] == '{' ? 1 : line[i] == ']' || line[i] == '}' ? -1 : 0;
      if (depth > deepest) refuse(text("it nests more than {} deep, which is the limit", deepest));
    }
  }

  void flatten(const Json& object, const std::string& prefix) {
    for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) {
      if (value.is_object()) {
        flatten(value, prefix + key + '.');
      } else if (!value.is_null() && !values.emplace(prefix + key, &value).second) {
        refuse(text("two keys are named {}", shown(prefix + key)));
      }
      if (values.size() > most_keys) refuse(text("it has more than {} keys, which is the limit", most_keys));
    }
  }

  LineReader lines_;
  Json object_;
};

struct JsonSchema {
  JsonLinesOptions options;
  std::map<std::string, JsonType> types;
  bool allows_gaps;
};

class JsonRecords final : public RecordReader {
 public:
  JsonRecords(const std::string& path, std::shared_ptr<const JsonSchema> schema)
      : schema_(std::move(schema)), objects_(path, schema_->options) {}

  std::optional<Sample> next() override {
    if (!objects_.next()) return {};
    const JsonLinesOptions& options = schema_->options;
    return Sample{fields(options.inputs), fields(options.targets), fields(options.weights)};
  }
  std::int64_t place() const override { return objects_.line(); }

 private:
  Fields fields(const std::vector<std::string>& keys) const {
    Fields all;
    for (const std::string& key : keys) {
      if (const auto found = objects_.values.find(key); found != objects_.values.end()) {
        all.set(key, tensor(key, *found->second));
      } else if (schema_->options.defaults.contains(key)) {
        const Tensor given = schema_->options.defaults[key].to(Device::cpu());
        all.set(key, schema_->types.at(key) == JsonType::text ? given.clone() : given.to(dtype(key)).clone());
      } else if (!schema_->allows_gaps) {
        objects_.refuse(text(
            "{} is missing or null; give it a value in the option `defaults`, or leave it out of `inputs`",
            shown(key)));
      }
    }
    return all;
  }

  DType dtype(const std::string& key) const {
    const JsonType type = schema_->types.at(key);
    return type == JsonType::real ? schema_->options.dtype : type == JsonType::boolean ? boolean : int64;
  }

  Tensor tensor(const std::string& key, const Json& value) const {
    if (schema_->types.at(key) == JsonType::text)
      return from_text(value.is_string() ? value.get<std::string>() : value.dump());
    Shape shape;
    for (const Json* level = &value; level != nullptr && level->is_array();
         level = level->empty() ? nullptr : &level->front()) {
      if (shape.rank() == Shape::max_rank) objects_.refuse(text("{} has too many axes", shown(key)));
      shape.push_back(static_cast<std::int64_t>(level->size()));
    }
    const auto numbers = [&]<class T>(T) {
      std::vector<T> all;
      collect(key, value, shape, 0, all);
      return Tensor::from(all, shape);
    };
    const DType type = dtype(key);
    return type == float32   ? numbers(float())
           : type == float64 ? numbers(double())
                             : numbers(std::int64_t()).to(type);
  }

  template <class T>
  void collect(const std::string& key, const Json& value, const Shape& shape, int axis,
               std::vector<T>& all) const {
    if (value.is_array() != (axis < shape.rank()) || (value.is_array() && std::ssize(value) != shape[axis]))
      objects_.refuse(text("the lists in {} differ in length", shown(key)));
    if (value.is_array()) {
      for (const Json& item : value) collect(key, item, shape, axis + 1, all);
      return;
    }
    if (!value.is_number() && !value.is_boolean())
      objects_.refuse(text("{} holds {}, expected a number", shown(key), shown(value.dump())));
    // A long double holds every 64-bit integer.
    const long double exact =
        value.is_boolean()           ? value.get<bool>()
        : value.is_number_unsigned() ? static_cast<long double>(value.get<std::uint64_t>())
        : value.is_number_integer()  ? static_cast<long double>(value.get<std::int64_t>())
                                     : value.get<double>();
    const bool fits = exact <= std::numeric_limits<T>::max() && exact >= std::numeric_limits<T>::lowest();
    if (!fits || (!value.is_number_float() && static_cast<T>(exact) != exact))
      objects_.refuse(text(
          "{} holds {}, which {} cannot hold; set the option `dtype` to float64, or write it as a string",
          shown(key), value.dump(), dtype_of<T>));
    all.push_back(static_cast<T>(exact));
  }

  std::shared_ptr<const JsonSchema> schema_;
  JsonObjects objects_;
};

Dataset read_json_lines(const Files& files, const JsonLinesOptions& given, bool allows_gaps) {
  if (given.dtype != float32 && given.dtype != float64)
    fail<TypeError>("json_lines: got {} as the dtype, expected float32 or float64", given.dtype);
  const auto schema = std::make_shared<JsonSchema>(JsonSchema{given, {}, allows_gaps});
  const auto is_listed = [](const std::vector<std::string>& keys, const std::string& key) {
    return std::ranges::count(keys, key) > 0;
  };
  const auto is_output = [&](const std::string& key) {
    return is_listed(given.targets, key) || is_listed(given.weights, key);
  };

  for (const std::string& path : files.paths()) {
    const SourceFile rereadable(path);  // Throws for a pipe, which cannot be read twice.
    JsonObjects objects(path, given);
    std::int64_t lead_of_bad_lines = 0;
    while (true) {
      try {
        if (!objects.next()) break;
        --lead_of_bad_lines;
      } catch (const FileError&) {  // While bad lines are a minority, leave them for skip_errors().
        if (++lead_of_bad_lines > 0) throw;
        continue;
      }
      for (const auto& [key, value] : objects.values) {
        if (!given.inputs.empty() && !is_listed(given.inputs, key) && !is_output(key)) continue;
        const JsonType type = type_of(*value);
        JsonType& known = schema->types.try_emplace(key, type).first->second;
        if (!allows_gaps && std::min(known, type) != JsonType::none &&
            (known == JsonType::text) != (type == JsonType::text))
          objects.refuse(
              text("{} is text in one line and a number in another; correct one, or leave it out of `inputs`",
                   shown(key)));
        known = std::max(known, type);
        if (schema->types.size() > most_keys)
          objects.refuse(text("there are more than {} keys, which is the limit", most_keys));
      }
    }
  }
  if (schema->types.empty())
    fail<FileError>("{}: no line has any of the keys that are asked for", files.paths()[0]);

  JsonLinesOptions& options = schema->options;
  for (const auto& [key, type] : schema->types) {
    if (given.inputs.empty() && !is_output(key)) options.inputs.push_back(key);
  }
  std::string description = text("JSON Lines, {}, encoding '{}'", options.dtype, options.encoding);
  for (const auto* keys : {&options.inputs, &options.targets, &options.weights}) {
    description += " /";
    for (const std::string& key : *keys) {
      if (!schema->types.contains(key))
        fail<FileError>("{}: no line has the key {}", files.paths()[0], shown(key));
      description += text(" {}{}", shown(key),
                          options.defaults.contains(key) ? " or " + to_string(options.defaults[key]) : "");
    }
  }
  return record_source(files, {description, "line", [schema](const std::string& path) {
                                 return std::make_unique<JsonRecords>(path, schema);
                               }});
}

}  // namespace

Dataset json_lines(const Files& files, const JsonLinesOptions& options) {
  return read_json_lines(files, options, false);
}

Dataset json_lines_as_they_are(const Files& files, const JsonLinesOptions& options) {
  return read_json_lines(files, options, true);
}

}  // namespace tare::data
