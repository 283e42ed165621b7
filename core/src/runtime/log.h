#pragma once

#include <tare/core/runtime.h>

namespace tare {

void write_log(LogLevel level, std::string_view line);

/// Whether lines at `level` reach a terminal directly, so that one can be redrawn in place.
bool logs_to_terminal(LogLevel level);

}  // namespace tare
