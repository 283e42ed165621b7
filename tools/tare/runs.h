// `tare runs`, which compares the runs logged in a folder.
#pragma once

#include <tare/nn/runs.h>

namespace tare::tool {

enum class RunsFormat : std::uint8_t { table, csv, json };

void print_runs(const std::string& folder, const nn::ReadRunsOptions& options, RunsFormat format);

}  // namespace tare::tool
