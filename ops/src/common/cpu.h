// Helpers that the CPU kernels share.
#pragma once

#include <tare/core/status.h>

#include <algorithm>
#include <atomic>

#include "common/checks.h"
#include "host/parallel.h"

namespace tare {

/// How many rows ahead a lookup prefetches, since the rows of a large table miss the cache.
inline constexpr std::int64_t rows_ahead = 16;

template <class T>
void prefetch_row(const T* table, std::int64_t row, std::int64_t width) {
  // The hardware prefetches the rest of a longer row.
  constexpr std::int64_t line = 64 / sizeof(T), most_lines = 4;
  for (std::int64_t at = 0; row >= 0 && at < std::min(width, most_lines * line); at += line)
    __builtin_prefetch(table + row * width + at);
}

/// Records in the status word that `value` is outside the range from 0 to `limit - 1`, unless an earlier
/// error is recorded there.
inline void report(StatusRef status, std::int64_t value, std::int64_t limit) {
  unsigned long long clear = 0;
  if (std::atomic_ref(status.word->site).compare_exchange_strong(clear, status.site)) {
    status.word->value = value;
    status.word->limit = limit;
  }
}

}  // namespace tare
