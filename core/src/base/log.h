#pragma once

#include <tare/core/runtime.h>

namespace tare {

/// Of several ranks, only the first reports progress. The others' lines name them.
void set_log_rank(int rank);

/// Whether lines at `level` reach a terminal directly, so that one can be redrawn in place.
bool logs_to_terminal(LogLevel level);

}  // namespace tare
