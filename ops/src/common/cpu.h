// What CPU kernels share.
#pragma once

#include <tare/core/status.h>

#include <atomic>

#include "common/checks.h"
#include "runtime/parallel.h"

namespace tare {

/// Notes that `value` is not below `limit`, unless an earlier fault was noted.
inline void report(StatusRef status, std::int64_t value, std::int64_t limit) {
  unsigned long long clear = 0;
  if (std::atomic_ref(status.word->site).compare_exchange_strong(clear, status.site)) {
    status.word->value = value;
    status.word->limit = limit;
  }
}

}  // namespace tare
