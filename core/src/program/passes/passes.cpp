#include "program/passes/passes.h"

#include <algorithm>
#include <sstream>

#include "runtime/environment.h"

namespace tare {
namespace {

struct Pass {
  std::string_view name;
  void (*run)(Program&);
};

constexpr Pass passes[] = {{"dead_code", remove_dead_code},
                           {"uploads", gather_uploads},
                           {"chunk", [](Program& program) { chunk_pass()(program); }},
                           {"fuse", fuse},
                           {"batch", batch_calls},
                           {"slots", copy_arguments_to_slots},
                           {"in_place", reuse_in_place}};

std::vector<std::string> parse_names(std::string list) {
  std::ranges::replace(list, ',', ' ');
  std::istringstream words(lower_case(list));
  std::vector<std::string> names;
  for (std::string name; words >> name; names.push_back(name)) {
    if (name != "graphs" && std::ranges::count(passes, name, &Pass::name) == 0) {
      std::string known;
      for (const Pass& pass : passes) known += text("{}, ", pass.name);
      fail<ValueError>("got '{}', expected any of {}graphs", name, known);
    }
  }
  return names;
}

}  // namespace

void (*&chunk_pass())(Program& program) {
  static void (*pass)(Program&) = [](Program&) {};
  return pass;
}

bool is_enabled(std::string_view mechanism) {
  const auto disabled = environment("TARE_DISABLE", parse_names);
  return !disabled || std::ranges::count(*disabled, mechanism) == 0;
}

void optimise(Program& program) {
  for (const Pass& pass : passes) {
    if (is_enabled(pass.name)) pass.run(program);
  }
}

}  // namespace tare
