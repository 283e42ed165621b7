#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <utility>
#include <vector>

#include "tokenizer/vocabulary.h"

namespace tare::models::tokens {

/// A view of a value in a JSON file, which knows where it is. Reading it as the wrong type is a FileError.
/// What is absent counts as null.
class Field {
 public:
  Field();
  Field(const nlohmann::json& root, std::string file) : Field(root, std::move(file), "") {}

  /// Whether it is not null.
  explicit operator bool() const;
  bool is_text() const;
  bool is_list() const;
  bool is_object() const;
  /// True also if the member is there but null.
  bool has(std::string_view key) const;

  Field operator[](std::string_view key) const;
  std::vector<Field> items() const;
  std::vector<std::pair<std::string, Field>> members() const;

  bool flag_or(bool fallback) const;
  double number_or(double fallback) const;
  const std::string& text() const;
  std::string text_or(std::string_view fallback) const;
  Id id() const;

  /// A FileError. `problem` follows the field's name.
  [[noreturn]] void refuse_as_damaged(std::string_view problem) const;
  /// A ValueError. `feature` follows "Tare does not support".
  [[noreturn]] void refuse_as_unsupported(std::string_view feature) const;

 private:
  Field(const nlohmann::json& value, std::string file, std::string path)
      : value_(&value), file_(std::move(file)), path_(std::move(path)) {}

  const nlohmann::json* value_;
  std::string file_, path_;
};

/// The steps of one part of the pipeline, with each "Sequence" replaced by its member `list`. Null has none.
std::vector<Field> steps_of(const Field& part, std::string_view list);

}  // namespace tare::models::tokens
