#include "tare/runs.h"

#include <tare/core/error.h>

#include <iostream>

#include "cli/json_line.h"

namespace tare::tool {
namespace {

cli::JsonObject json_of(const nn::Runs& runs, const nn::RunRecord& run) {
  cli::JsonObject scores, settings;
  for (const auto& [name, value] : run.last.entries) scores.push_back({name, value});
  for (const auto& entry : run.hyperparameters)
    std::visit([&](const auto& value) { settings.push_back({entry.first, value}); }, entry.second.value);
  return {{"name", run.name},
          {"status", run.status},
          {"error", run.error},
          {"epochs", run.epochs},
          {"steps", run.steps},
          {"seconds", run.seconds},
          {"sorted_by", runs.sorted_by},
          {"best", runs.best(run)},
          {"scores", scores},
          {"hyperparameters", settings}};
}

}  // namespace

void print_runs(const std::string& folder, const nn::ReadRunsOptions& options, RunsFormat format) {
  const nn::Runs runs = nn::read_runs(folder, options);
  if (runs.records.empty())
    throw FileError(folder + ": the folder has no runs; log some with the nn::TensorBoard callback");
  if (format == RunsFormat::json) {
    for (const nn::RunRecord& run : runs.records) cli::print_json(json_of(runs, run));
  } else {
    std::cout << (format == RunsFormat::csv ? runs.csv() : to_string(runs));
  }
}

}  // namespace tare::tool
