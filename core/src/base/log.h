// The private part of logging. The rest is in <tare/core/runtime.h>.
#pragma once

#include <tare/core/runtime.h>

namespace tare {

/// Tells the log this process's rank. Only rank 0 reports progress, and other ranks prefix their lines with
/// their rank.
void set_log_rank(int rank);

/// Returns whether lines at `level` go directly to a terminal, where a progress line can be redrawn in place.
bool logs_to_terminal(LogLevel level);

}  // namespace tare
