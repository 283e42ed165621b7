#include "cli/json_line.h"

#include <iostream>
#include <nlohmann/json.hpp>

namespace tare::cli {
namespace {

using Json = nlohmann::ordered_json;

Json json_of(const JsonObject& fields) {
  Json object = Json::object();
  for (const JsonField& field : fields) {
    const auto set = [&]<class T>(const T& value) {
      if constexpr (std::same_as<T, std::vector<JsonObject>>) {
        Json& list = object[field.name] = Json::array();
        for (const JsonObject& item : value) list.push_back(json_of(item));
      } else if constexpr (std::same_as<T, JsonObject>) {
        object[field.name] = json_of(value);
      } else {
        object[field.name] = value;
      }
    };
    std::visit(set, field.value);
  }
  return object;
}

}  // namespace

void print_json(const JsonObject& fields) {
  std::cout << json_of(fields).dump(-1, ' ', true, Json::error_handler_t::replace) << '\n' << std::flush;
}

}  // namespace tare::cli
