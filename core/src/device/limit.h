#pragma once

#include <tare/core/memory.h>

namespace tare {

/// The cap that a device gets when it is opened: the last one that was set for it, else TARE_MEMORY_LIMIT.
memory::Limit limit_for(Device device);

}  // namespace tare
