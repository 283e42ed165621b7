// Prints the programs' --json output.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace tare::cli {

struct JsonField;
using JsonObject = std::vector<JsonField>;

struct JsonField {
  std::string name;
  std::variant<bool, std::int64_t, double, std::string, std::vector<std::int64_t>, JsonObject,
               std::vector<JsonObject>>
      value;
};

/// Prints one JSON object on a line of standard output, in ASCII. A number that is not finite becomes null.
void print_json(const JsonObject& fields);

}  // namespace tare::cli
