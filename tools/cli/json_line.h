#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace tare::cli {

struct JsonField {
  std::string name;
  std::variant<std::int64_t, double, std::string> value;
};

/// Prints one JSON object on a line of standard output. A number that is not finite becomes null.
void print_json(const std::vector<JsonField>& fields);

}  // namespace tare::cli
