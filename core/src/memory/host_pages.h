#pragma once

#include <tare/core/bytes.h>

#include "memory/paged_heap.h"

namespace tare {

/// Pages of ordinary memory, with addresses enough for a machine that has `total` of it.
std::unique_ptr<PageProvider> host_pages(Bytes total);

}  // namespace tare
