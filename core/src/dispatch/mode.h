#pragma once

#include <cstdint>

namespace tare {

/// What dispatch() does with an op on this thread.
enum class Mode : std::uint8_t { eager, shapes_only };

Mode& current_mode();

}  // namespace tare
