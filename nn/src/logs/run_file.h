// Reads and writes "run.json", the summary of a run. docs/reference/formats.md gives its format.
#pragma once

#include <tare/nn/runs.h>

namespace tare::nn {

inline constexpr std::string_view run_file_name = "run.json";

void write_run(const std::string& folder, const RunRecord& run);
/// Reads the run in `folder`. The record's `name` is left empty.
RunRecord read_run(const std::string& folder);

}  // namespace tare::nn
