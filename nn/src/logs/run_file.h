// "run.json", which sums up the run in its folder. docs/reference/formats.md gives its format.
#pragma once

#include <tare/nn/runs.h>

namespace tare::nn {

inline constexpr std::string_view run_file_name = "run.json";

void write_run(const std::string& folder, const RunRecord& run);
/// Without its name.
RunRecord read_run(const std::string& folder);

}  // namespace tare::nn
