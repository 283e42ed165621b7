// Reads and validates one of a model's JSON settings files. A null value counts as absent.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "basics/errors.h"

namespace tare::models {

class Config {
 public:
  using Json = nlohmann::json;

  Config() = default;
  explicit Config(const std::string& path);

  bool has(const std::string& key) const { return json.contains(key) && !json[key].is_null(); }

  template <class T>
  T get(const std::string& key, const T& otherwise) const {
    try {
      return has(key) ? json[key].get<T>() : otherwise;
    } catch (const Json::exception&) {
      refuse_value(key, "another type");
    }
  }
  /// Returns a setting that must be an integer from 1 to `most`.
  std::int64_t count(const std::string& key, std::int64_t otherwise, std::int64_t most = INT32_MAX) const;
  double positive(const std::string& key, double otherwise) const;
  /// Returns a dropout rate, or `forced_dropout` if that is set.
  double dropout(const std::string& key, double otherwise) const;
  /// Returns a nested object, or an empty Config if the key is absent.
  Config section(const std::string& key) const;

  /// Throws a ValueError unless the option is absent, empty or equal to `usual`. Use it for options that
  /// would change the result and that Tare does not implement.
  void require(const std::string& key, const Json& usual = nullptr, std::string_view remedy = "") const;
  [[noreturn]] void refuse_option(const std::string& key, std::string_view remedy = "") const;
  [[noreturn]] void refuse_value(const std::string& key, std::string_view expected) const;

  std::string path;
  Json json = Json::object();
  std::optional<double> forced_dropout;
};

/// Parses JSON. Throws a FileError that starts with `where` if the text is malformed or too deeply nested.
nlohmann::json parse_json(std::string_view text, std::string_view where);

}  // namespace tare::models
