#include "pytorch/fixture.h"

#include <sstream>
#include <stdexcept>

namespace tare::test {

/// Returns a fixture's text, or null if there is no such file. embed_fixtures.cmake defines this function.
const char* fixture_text(std::string_view name);

namespace {

Entry parse(const std::string& line) {
  std::istringstream words(line);
  Entry entry;
  words >> entry.role >> entry.name;
  for (std::string word; words >> word;) {
    const std::size_t sign = word.find('=');
    if (sign == std::string::npos) {
      entry.values.push_back(std::stod(word));
    } else {
      entry.options[word.substr(0, sign)] = word.substr(sign + 1);
    }
  }
  return entry;
}

}  // namespace

const std::string& Entry::text(const std::string& key) const {
  const auto found = options.find(key);
  if (found == options.end()) throw std::runtime_error(role + " " + name + " has no option " + key);
  return found->second;
}

std::optional<double> Entry::optional_number(const std::string& key) const {
  return is_none(key) ? std::nullopt : std::optional(number(key));
}

std::optional<std::int64_t> Entry::optional_integer(const std::string& key) const {
  return is_none(key) ? std::nullopt : std::optional(integer(key));
}

std::vector<std::string> Entry::words(const std::string& key) const {
  std::istringstream list(text(key));
  std::vector<std::string> result;
  for (std::string word; std::getline(list, word, ',');) result.push_back(word);
  return result;
}

std::vector<double> Entry::numbers(const std::string& key) const {
  std::vector<double> result;
  for (const std::string& word : words(key)) result.push_back(std::stod(word));
  return result;
}

std::vector<std::int64_t> Entry::integers(const std::string& key) const {
  std::vector<std::int64_t> result;
  for (const std::string& word : words(key)) result.push_back(std::stoll(word));
  return result;
}

Tensor Entry::tensor(DType real) const {
  const Tensor x = Tensor::from(values, shape());
  if (!options.contains("type")) return x.to(real);
  return x.to(text("type") == "bool" ? dtype_of<bool> : int64);
}

std::vector<Entry> Fixture::all(std::string_view role) const {
  std::vector<Entry> result;
  for (const Entry& entry : entries) {
    if (entry.role == role) result.push_back(entry);
  }
  return result;
}

const Entry& Fixture::get(std::string_view role, std::string_view name) const {
  for (const Entry& entry : entries) {
    if (entry.role == role && entry.name == name) return entry;
  }
  throw std::runtime_error(heading.name + " has no " + std::string(role) + " " + std::string(name));
}

std::vector<Fixture> read_fixtures(std::string_view file) {
  const char* text = fixture_text(file);
  if (text == nullptr) throw std::runtime_error("there are no fixtures named " + std::string(file));
  std::istringstream lines(text);
  std::vector<Fixture> result;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("case ")) {
      result.push_back({parse(line), {}});
    } else if (!line.empty() && !result.empty()) {
      result.back().entries.push_back(parse(line));
    }
  }
  return result;
}

Fixture read_fixture(std::string_view file, std::string_view name) {
  for (const Fixture& fixture : read_fixtures(file)) {
    if (fixture.heading.name == name) return fixture;
  }
  throw std::runtime_error(std::string(file) + " has no case " + std::string(name));
}

}  // namespace tare::test
