#pragma once

#include <tare/core/memory.h>

namespace tare {

/// Returns the cap that a device gets when it is opened: the last cap set for it, or else TARE_MEMORY_LIMIT.
memory::Limit limit_for(Device device);

}  // namespace tare
