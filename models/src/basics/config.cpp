#include "basics/config.h"

#include <tare/data/files.h>

namespace tare::models {
namespace {

std::string shown(const Config::Json& value) {
  constexpr std::size_t most_characters = 200;
  return value.dump(-1, ' ', true).substr(0, most_characters);
}

}  // namespace

nlohmann::json parse_json(std::string_view text, std::string_view where) {
  const auto check_depth = [&](int depth, auto /*event*/, const auto& /*value*/) {
    constexpr int most_depth = 100;  // Copying and printing JSON are recursive, so the depth is limited.
    if (depth > most_depth) refuse<FileError>("{}: its JSON is nested more than {} deep", where, most_depth);
    return true;
  };
  try {
    return nlohmann::json::parse(text, check_depth);
  } catch (const nlohmann::json::parse_error& error) {
    refuse<FileError>("{}: this is not JSON, or it is truncated (parsing failed at byte {})", where,
                      error.byte);
  } catch (const nlohmann::json::exception&) {
    refuse<FileError>("{}: its JSON has a number that is out of range", where);
  }
}

Config::Config(const std::string& path) : path(path), json(parse_json(data::read_file(path), path)) {
  if (!json.is_object()) refuse<FileError>("{}: expected a JSON object of settings", path);
}

std::int64_t Config::count(const std::string& key, std::int64_t otherwise, std::int64_t most) const {
  if (!has(key)) return otherwise;
  if (!json[key].is_number_integer() || json[key] < 1 || json[key] > most)
    refuse_value(key, fmt::format("a whole number from 1 to {}", most));
  return json[key];
}

double Config::positive(const std::string& key, double otherwise) const {
  const double value = get(key, otherwise);
  if (!(value > 0)) refuse_value(key, "a number above 0");
  return value;
}

double Config::dropout(const std::string& key, double otherwise) const {
  const double rate = get(key, otherwise);
  if (rate < 0 || rate >= 1) refuse_value(key, "at least 0 and below 1");
  return forced_dropout.value_or(rate);
}

Config Config::section(const std::string& key) const {
  if (has(key) && !json[key].is_object()) refuse_value(key, "an object");
  Config inner;
  inner.path = path;
  if (has(key)) inner.json = json[key];
  return inner;
}

void Config::require(const std::string& key, const Json& usual, std::string_view remedy) const {
  if (has(key) && !json[key].empty() && json[key] != usual) refuse_option(key, remedy);
}

void Config::refuse_option(const std::string& key, std::string_view remedy) const {
  refuse<ValueError>("{}: Tare does not implement \"{}\": {}{}", path, key, shown(json.value(key, Json())),
                     remedy);
}

void Config::refuse_value(const std::string& key, std::string_view expected) const {
  refuse<FileError>("{}: \"{}\" is {}, expected {}", path, key, shown(json.value(key, Json())), expected);
}

}  // namespace tare::models
