#include "program/passes/passes.h"

#include <algorithm>
#include <sstream>

#include <cmath>
#include "runtime/environment.h"

namespace tare {
namespace {

struct NamedPass {
  std::string_view name;
  Pass run;
};

constinit NamedPass passes[] = {{"dead_code", remove_dead_code},
                                {"uploads", gather_uploads},
                                {"relu_pool", nullptr},
                                {"narrow_logits", nullptr},
                                {"chunk", nullptr},
                                {"loss_once", nullptr},
                                {"tiles", nullptr},
                                {"conv_pool", nullptr},
                                {"fuse", fuse},
                                {"batch", batch_calls},
                                {"early_checks", nullptr},
                                {"slots", copy_arguments_to_slots}};

void finish(Program& program) {
  if (is_enabled("in_place")) reuse_in_place(program);
}

std::size_t peak_of(const Program& program, Device device) {
  return std::ranges::max(bytes_over_time(program, device));
}

std::vector<std::string> parse_names(std::string list) {
  std::ranges::replace(list, ',', ' ');
  std::istringstream words(lower_case(list));
  std::vector<std::string> names;
  for (std::string name; words >> name; names.push_back(name)) {
    if (name != "in_place" && name != "graphs" && std::ranges::count(passes, name, &NamedPass::name) == 0) {
      std::string known;
      for (const NamedPass& pass : passes) known += text("{}, ", pass.name);
      fail<ValueError>("got '{}', expected any of {}in_place, graphs", name, known);
    }
  }
  return names;
}

}  // namespace

bool supply_pass(std::string_view name, Pass pass) {
  std::ranges::find(passes, name, &NamedPass::name)->run = pass;
  return true;
}

bool is_enabled(std::string_view mechanism) {
  const auto disabled = environment("TARE_DISABLE", parse_names);
  return !disabled || std::ranges::count(*disabled, mechanism) == 0;
}

void simplify(Program& program, const Economy& economy) {
  for (const NamedPass& pass : passes) {
    if (is_enabled(pass.name) && (economy.tiles || pass.name != "tiles")) pass.run(program);
  }
  prepare_kernels(program);
}

Evicted economise(Program& program, const Economy& economy) {
  if (economy.small_workspaces) shrink_workspaces(program);
  Evicted evicted;
  std::size_t target = SIZE_MAX;
  const Device device = main_device(program);
  if (economy.tightness > 0) {
    Program plain = program;
    finish(plain);
    target = static_cast<std::size_t>(static_cast<double>(peak_of(plain, device)) *
                                      std::pow(Economy::notch, economy.tightness));
    evicted = evict(program, device, target, economy);
  }
  finish(program);
  evicted.is_on_target = peak_of(program, device) <= target;
  if (economy.small_workspaces) restore_workspaces(program);
  return evicted;
}

}  // namespace tare
