#include "passes/passes.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "base/environment.h"

namespace tare {
namespace {

struct NamedPass {
  std::string_view name;
  void (*run)(Program& program, const MemoryPolicy& policy);
};

template <void (*pass)(Program&)>
void always(Program& program, const MemoryPolicy& /*policy*/) {
  pass(program);
}

constexpr NamedPass passes[] = {
    {"dead_code", always<remove_dead_code>},
    {"uploads", always<gather_uploads>},
    {"relu_pool", always<move_relu_past_pooling>},
    {"narrow_logits", always<narrow_logits>},
    {"chunk",
     [](Program& program, const MemoryPolicy& policy) { chunk_logits(program, policy.small_chunks); }},
    {"loss_once", always<merge_loss_and_gradient>},
    {"tiles",
     [](Program& program, const MemoryPolicy& policy) {
       if (policy.tiles) cut_into_tiles(program);
     }},
    {"product_sums", always<sum_products_in_place>},
    {"conv_pool", always<use_pooled_gradients>},
    {"recompute", always<recompute_cheap_values>},
    {"fuse", always<fuse>},
    {"early_updates",
     [](Program& program, const MemoryPolicy& policy) {
       if (policy.early_updates) update_early(program);
     }},
    {"batch", always<batch_calls>},
    {"early_checks", always<check_early>},
    {"epilogues", always<join_epilogues>},
    {"slots", always<copy_arguments_to_slots>},
};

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

bool is_enabled(std::string_view mechanism) {
  const auto disabled = environment("TARE_DISABLE", parse_names);
  return !disabled || std::ranges::count(*disabled, mechanism) == 0;
}

void simplify(Program& program, const MemoryPolicy& policy) {
  for (const NamedPass& pass : passes) {
    if (is_enabled(pass.name)) pass.run(program, policy);
  }
  prepare_kernels(program);
}

Evicted apply_policy(Program& program, const MemoryPolicy& policy) {
  if (policy.small_workspaces) shrink_workspaces(program);
  Evicted evicted;
  std::size_t target = SIZE_MAX;
  const Device device = main_device(program);
  if (policy.tightness > 0) {
    Program plain = program;
    finish(plain);
    target = static_cast<std::size_t>(static_cast<double>(peak_of(plain, device)) *
                                      std::pow(MemoryPolicy::notch, policy.tightness));
    evicted = evict(program, device, target, policy);
  }
  finish(program);
  evicted.peak_bytes = peak_of(program, device);
  evicted.is_on_target = evicted.peak_bytes <= target;
  if (policy.small_workspaces) restore_workspaces(program);
  return evicted;
}

}  // namespace tare
