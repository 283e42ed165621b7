// Formats a plan as a text table.
#include <tare/nn/plan.h>

#include <algorithm>
#include <array>
#include <ostream>

#include "base/fail.h"
#include "planning/sizes.h"

namespace tare::nn {
namespace {

using memory::Kind;

constexpr std::array<std::pair<Kind, const char*>, 6> columns = {{{Kind::parameter, "Weights"},
                                                                  {Kind::optimizer_state, "Optimizer"},
                                                                  {Kind::input, "Input"},
                                                                  {Kind::activation, "Activations"},
                                                                  {Kind::gradient, "Gradients"},
                                                                  {Kind::workspace, "Workspace"}}};
constexpr std::size_t most_rows = 12;

struct PlanRow {
  void add(const PlanRow& other) {
    std::ranges::transform(cells, other.cells, cells.begin(), std::plus());
    total = total + other.total;
  }

  std::string layer;
  std::array<Bytes, columns.size()> cells = {};
  Bytes total = {};
};

/// Returns rows for the largest layers, one row for all the others, and a row of totals.
std::vector<PlanRow> rows_of(const StepPlan& step) {
  std::vector<PlanRow> rows;
  PlanRow all{"All"};
  for (const memory::Owner& owner : step.owners) {
    PlanRow one{owner.layer.empty() ? "(no layer)" : owner.layer, {}, owner.bytes};
    for (std::size_t i = 0; i < columns.size(); ++i)
      one.cells[i] = columns[i].first == owner.kind ? owner.bytes : Bytes();
    if (owner.kind == Kind::arena) one.layer = "(gaps in the arena)";
    const auto known = std::ranges::find(rows, one.layer, &PlanRow::layer);
    (known != rows.end() ? *known : rows.emplace_back(PlanRow{one.layer})).add(one);
    all.add(one);
  }
  std::ranges::stable_sort(rows, std::greater(), &PlanRow::total);
  if (rows.size() > most_rows + 1) {
    PlanRow rest{text("({} more)", rows.size() - most_rows)};
    for (; rows.size() > most_rows; rows.pop_back()) rest.add(rows.back());
    rows.push_back(rest);
  }
  rows.push_back(all);
  return rows;
}

std::string in_words(double flops) {
  constexpr std::array prefixes = {"", "k", "M", "G", "T", "P"};
  std::size_t prefix = 0;
  for (; flops >= 1000 && prefix + 1 < prefixes.size(); flops /= 1000) ++prefix;
  return text("{:.1f} {}FLOP", flops, prefixes[prefix]);
}

/// Returns a line about the precision, or an empty string for true float32.
std::string in_words(PrecisionPolicy precision, bool is_for_absent_card) {
  const std::string_view condition = is_for_absent_card ? ", if the GPU has it" : "";
  switch (precision) {
    case PrecisionPolicy::full: return "";
    case PrecisionPolicy::automatic:
      return text("Convolutions and recurrent layers use TF32{}; PrecisionPolicy::full keeps true float32.\n",
                  condition);
    case PrecisionPolicy::tf32:
      return text("Matrix products, convolutions and recurrent layers use TF32{}.\n", condition);
    default:
      return text("Matrix products, convolutions and recurrent layers use {}.\n",
                  precision == PrecisionPolicy::mixed_bfloat16 ? bfloat16 : float16);
  }
}

std::string table(std::string_view title, const StepPlan& step, Device device) {
  std::string lines = text("{} on {}, batch {}: {}; peak {} at {}{}\n", title, device,
                           with_commas(step.batch_size), in_words(step.flops), step.peak_bytes, step.peak_op,
                           step.peak_layer.empty() ? "" : " in " + step.peak_layer);
  if (const std::string done = to_string(step.fitting); !done.empty()) lines += text("With {}\n", done);
  if (step.state_shards > 1)
    lines += text("The optimizer's state and update are sharded over {} replicas\n", step.state_shards);
  if (step.frozen_bits < 32) lines += text("Frozen weights are kept in {} bits\n", step.frozen_bits);

  const std::vector<PlanRow> rows = rows_of(step);
  std::size_t width = 5;
  for (const PlanRow& row : rows) width = std::max(width, row.layer.size());
  lines += text("{:{}}", "Layer", width);
  for (const auto& [kind, name] : columns) lines += text("{:>12}", name);
  lines += text("{:>12}\n", "Total");
  for (const PlanRow& row : rows) {
    lines += text("{:{}}", row.layer, width);
    for (const Bytes cell : row.cells) lines += text("{:>12}", cell > Bytes() ? to_string(cell) : "");
    lines += text("{:>12}\n", row.total);
  }
  return lines;
}

}  // namespace

Bytes StepPlan::bytes(Kind kind) const {
  Bytes total;
  for (const memory::Owner& owner : owners) total = total + (owner.kind == kind ? owner.bytes : Bytes());
  return total;
}

std::string to_string(const Fitting& fitting) {
  std::string words;
  const auto add = [&](bool applies, const std::string& what) {
    if (applies) words += (words.empty() ? "" : ", ") + what;
  };
  add(fitting.small_workspaces, "smaller workspaces");
  add(fitting.recomputed > Bytes(), text("{} of activations recomputed", fitting.recomputed));
  add(fitting.micro_batches > 1, text("{} micro-batches", fitting.micro_batches));
  add(fitting.offloaded > Bytes(),
      text("{} offloaded to {} of pinned host memory", fitting.offloaded, fitting.pinned));
  add(fitting.early_updates, "each parameter updated as soon as its gradient is complete");
  add(fitting.offloaded_state > Bytes(),
      text("{} of optimizer state offloaded to {}", fitting.offloaded_state,
           fitting.offload_folder.empty() ? "pinned host memory" : fitting.offload_folder));
  return words;
}

std::string to_string(const Plan& plan) {
  std::string lines;
  for (const DevicePlan& own : plan.devices) {
    lines += table("Training", own.training, own.device);
    if (own.validation) lines += table("Validation", *own.validation, own.device);
    lines += in_words(own.precision, plan.is_bound);
    const auto [need, limit] = need_and_limit(own.required_bytes, own.limit);
    lines += text("It {} on {}: it requires {}{} of {}{}\n", own.fits ? "fits" : "does not fit", own.device,
                  plan.is_bound ? "at most " : "", need, limit,
                  own.other_bytes > Bytes() ? text(", with {} of other tensors", own.other_bytes) : "");
  }
  for (const memory::Owner& shard : plan.shards) {
    lines += text("Each replica has {} of the {} of {}\n", shard.bytes,
                  shard.kind == Kind::parameter ? "weights" : "optimizer state", shard.layer);
  }
  if (plan.is_bound)
    lines += "Workspace is a bound: the GPU libraries choose their actual workspace on the card.\n";
  return plan.advice.empty() ? lines : lines + plan.advice + '\n';
}

std::ostream& operator<<(std::ostream& out, const Plan& plan) { return out << to_string(plan); }

}  // namespace tare::nn
