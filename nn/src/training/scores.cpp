#include <tare/nn/trainer.h>

#include <ostream>

#include "runtime/fail.h"

namespace tare::nn {
namespace {

const double* find(const Scores& scores, std::string_view name) {
  for (const auto& [key, value] : scores.entries) {
    if (key == name) return &value;
  }
  return nullptr;
}

[[noreturn]] void reject(const Scores& scores, std::string_view name) {
  std::string names;
  for (const auto& entry : scores.entries) names += text("{}{}", names.empty() ? "" : ", ", entry.first);
  fail<ValueError>("there is no score named '{}', only: {}", name, names);
}

}  // namespace

double Scores::operator[](std::string_view name) const {
  if (const double* value = find(*this, name)) return *value;
  reject(*this, name);
}

std::vector<double> History::operator[](std::string_view name) const {
  std::vector<double> values;
  for (const Scores& scores : epochs) {
    if (const double* value = find(scores, name)) values.push_back(*value);
  }
  if (values.empty() && !epochs.empty()) reject(epochs.back(), name);
  return values;
}

std::string to_string(const Scores& scores) {
  std::string line;
  for (const auto& [name, value] : scores.entries)
    line += text("{}{} {:#.4g}", line.empty() ? "" : "  ", name, value);
  return line;
}

std::ostream& operator<<(std::ostream& out, const Scores& scores) { return out << to_string(scores); }

}  // namespace tare::nn
