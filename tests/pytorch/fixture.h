// The files in fixtures/, which tools/fixtures/generate.py writes. Each line is an entry:
//
//   ROLE NAME KEY=VALUE... NUMBER...
//
// The role "case" starts a case, and the entries that follow belong to it.
#pragma once

#include <tare/core/tensor.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tare::test {

/// One line of a fixture. A missing option is an error, so that Tare's defaults cannot hide it.
struct Entry {
  const std::string& text(const std::string& key) const;
  bool is_none(const std::string& key) const { return text(key) == "none"; }
  double number(const std::string& key) const { return std::stod(text(key)); }
  std::int64_t integer(const std::string& key) const { return std::stoll(text(key)); }
  bool flag(const std::string& key) const { return integer(key) != 0; }
  std::optional<double> optional_number(const std::string& key) const;
  std::optional<std::int64_t> optional_integer(const std::string& key) const;
  /// Returns an option's comma-separated parts.
  std::vector<std::string> words(const std::string& key) const;
  std::vector<double> numbers(const std::string& key) const;
  std::vector<std::int64_t> integers(const std::string& key) const;

  Shape shape() const { return integers("shape"); }
  /// Returns the values on the host, with the type `real` unless the entry names another.
  Tensor tensor(DType real) const;

  std::string role, name;
  std::map<std::string, std::string> options;
  std::vector<double> values;
};

struct Fixture {
  std::vector<Entry> all(std::string_view role) const;
  const Entry& get(std::string_view role, std::string_view name) const;

  Entry heading;
  std::vector<Entry> entries;
};

std::vector<Fixture> read_fixtures(std::string_view file);
Fixture read_fixture(std::string_view file, std::string_view name);

}  // namespace tare::test
