#pragma once

#include "pipeline/stage.h"

namespace tare::data {

/// Shuffles a stream: fills a buffer of `size` bytes from `source`, yields a random element, and refills.
Cursor through_buffer(Cursor source, Bytes size, Random random, const Context& context);

}  // namespace tare::data
