// Looking up and printing Scores and History.
#include <tare/nn/history.h>

#include <array>
#include <ostream>

#include "base/fail.h"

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

bool Scores::contains(std::string_view name) const { return find(*this, name) != nullptr; }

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

std::string to_string(Ending ending) {
  constexpr std::array names = {"finished", "stopped", "out_of_time", "interrupted"};
  return names.at(static_cast<std::size_t>(ending));
}

std::string to_string(const Hyperparameter& hyperparameter) {
  return std::visit([](const auto& value) { return text("{}", value); }, hyperparameter.value);
}

}  // namespace tare::nn
