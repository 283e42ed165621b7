#pragma once

#include <tare/core/memory.h>

namespace tare {

/// The cap that a device gets when it is opened: the last one set for all devices, else TARE_MEMORY_LIMIT.
memory::Limit limit_for_new_devices();

}  // namespace tare
