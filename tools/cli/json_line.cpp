#include "cli/json_line.h"

#include <iostream>
#include <nlohmann/json.hpp>

namespace tare::cli {

void print_json(const std::vector<JsonField>& fields) {
  nlohmann::ordered_json object;
  for (const JsonField& field : fields)
    std::visit([&](const auto& value) { object[field.name] = value; }, field.value);
  std::cout << object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << '\n' << std::flush;
}

}  // namespace tare::cli
