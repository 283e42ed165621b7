#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <utility>
#include <vector>

#include "tokenizer/vocabulary.h"

namespace tare::models::tokens {

/// A view of a value in a JSON file, which remembers its file and path for error messages. Reading it as the
/// wrong type throws a FileError. A missing value counts as null.
class Field {
 public:
  Field();
  Field(const nlohmann::json& root, std::string file) : Field(root, std::move(file), "") {}

  /// Returns whether the value is not null.
  explicit operator bool() const;
  bool is_text() const;
  bool is_list() const;
  bool is_object() const;
  /// Returns whether the member exists, even if it is null.
  bool has(std::string_view key) const;

  Field operator[](std::string_view key) const;
  std::vector<Field> items() const;
  std::vector<std::pair<std::string, Field>> members() const;

  bool flag_or(bool fallback) const;
  double number_or(double fallback) const;
  const std::string& text() const;
  std::string text_or(std::string_view fallback) const;
  Id id() const;

  /// Throws a FileError whose message is the field's name followed by `problem`.
  [[noreturn]] void refuse_as_damaged(std::string_view problem) const;
  /// Throws a ValueError whose message is "Tare does not support" followed by `feature`.
  [[noreturn]] void refuse_as_unsupported(std::string_view feature) const;

 private:
  Field(const nlohmann::json& value, std::string file, std::string path)
      : value_(&value), file_(std::move(file)), path_(std::move(path)) {}

  const nlohmann::json* value_;
  std::string file_, path_;
};

/// Returns the steps of one pipeline component. Each "Sequence" is flattened into the steps in its member
/// `list`. A null component has no steps.
std::vector<Field> steps_of(const Field& part, std::string_view list);

}  // namespace tare::models::tokens
