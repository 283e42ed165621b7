#pragma once

#include <tare/core/bytes.h>

#include "memory/paged_heap.h"

namespace tare {

/// Returns a provider of host pages, with an address range large enough for a machine with `total` bytes of
/// memory.
std::unique_ptr<PageProvider> host_pages(Bytes total);

}  // namespace tare
