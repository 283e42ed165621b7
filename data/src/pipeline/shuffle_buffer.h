#pragma once

#include "pipeline/stage.h"

namespace tare::data {

/// Fills a buffer of `size` from `source`, and gives its elements at random as it goes on filling it.
Cursor through_buffer(Cursor source, Bytes size, Random random, const Context& context);

}  // namespace tare::data
