// One of a model's JSON files of settings. A null counts as absent.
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
  /// A whole number from 1 to `most`.
  std::int64_t count(const std::string& key, std::int64_t otherwise, std::int64_t most = INT32_MAX) const;
  double positive(const std::string& key, double otherwise) const;
  double dropout(const std::string& key, double otherwise) const;
  /// It is empty if there is no such object.
  Config section(const std::string& key) const;

  /// For an option that would change the result: it must be absent, empty or `usual`.
  void require(const std::string& key, const Json& usual = nullptr, std::string_view remedy = "") const;
  [[noreturn]] void refuse_option(const std::string& key, std::string_view remedy = "") const;
  [[noreturn]] void refuse_value(const std::string& key, std::string_view expected) const;

  std::string path;
  Json json = Json::object();
  std::optional<double> forced_dropout;
};

/// A FileError, which starts with `where`, unless it is JSON of a sane depth.
nlohmann::json parse_json(std::string_view text, std::string_view where);

}  // namespace tare::models
