#include "tokenizer/field.h"

#include <nlohmann/json.hpp>

#include "basics/errors.h"

namespace tare::models::tokens {
namespace {

const nlohmann::json& null_value() {
  static const nlohmann::json null;
  return null;
}

}  // namespace

Field::Field() : value_(&null_value()) {}

Field::operator bool() const { return !value_->is_null(); }
bool Field::is_text() const { return value_->is_string(); }
bool Field::is_list() const { return value_->is_array(); }
bool Field::is_object() const { return value_->is_object(); }
bool Field::has(std::string_view key) const { return value_->contains(key); }

Field Field::operator[](std::string_view key) const {
  if (*this && !is_object()) refuse_as_damaged("must be an object");
  const nlohmann::json& member = has(key) ? *value_->find(key) : null_value();
  return {member, file_, fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key)};
}

std::vector<Field> Field::items() const {
  if (*this && !is_list()) refuse_as_damaged("must be a list");
  std::vector<Field> all;
  for (const nlohmann::json& item : *value_)
    all.push_back({item, file_, fmt::format("{}[{}]", path_, all.size())});
  return all;
}

std::vector<std::pair<std::string, Field>> Field::members() const {
  if (*this && !is_object()) refuse_as_damaged("must be an object");
  std::vector<std::pair<std::string, Field>> all;
  for (const auto& member : value_->items()) all.emplace_back(member.key(), (*this)[member.key()]);
  return all;
}

bool Field::flag_or(bool fallback) const {
  if (!*this) return fallback;
  if (!value_->is_boolean()) refuse_as_damaged("must be true or false");
  return value_->get<bool>();
}

double Field::number_or(double fallback) const {
  if (!*this) return fallback;
  if (!value_->is_number()) refuse_as_damaged("must be a number");
  return value_->get<double>();
}

const std::string& Field::text() const {
  if (!is_text()) refuse_as_damaged("must be a string");
  return value_->get_ref<const std::string&>();
}

std::string Field::text_or(std::string_view fallback) const { return *this ? text() : std::string(fallback); }

Id Field::id() const {
  if (!value_->is_number_unsigned() || value_->get<std::uint64_t>() >= id_limit) {
    refuse_as_damaged(fmt::format("must be a whole number from 0 to {}", id_limit - 1));
  }
  return value_->get<Id>();
}

void Field::refuse_as_damaged(std::string_view problem) const {
  refuse<FileError>("{}: {} {}", file_, path_.empty() ? "the content" : path_, problem);
}

void Field::refuse_as_unsupported(std::string_view feature) const {
  refuse<ValueError>("{}: Tare does not support {}", file_, feature);
}

std::vector<Field> steps_of(const Field& part, std::string_view list) {
  constexpr std::size_t most_steps = 64;  // Bounds the recursion, since each pre-tokenizer calls the next.
  if (!part) return {};
  if (part["type"].text() != "Sequence") return {part};
  if (!part[list]) part[list].refuse_as_damaged("is missing");
  std::vector<Field> steps;
  for (const Field& item : part[list].items()) {
    std::ranges::move(steps_of(item, list), std::back_inserter(steps));
    if (steps.size() > most_steps) {
      part.refuse_as_unsupported(fmt::format("a Sequence of more than {} {}", most_steps, list));
    }
  }
  return steps;
}

}  // namespace tare::models::tokens
