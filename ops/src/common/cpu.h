// What CPU kernels share.
#pragma once

#include <tare/core/status.h>

#include <algorithm>
#include <atomic>

#include "common/checks.h"
#include "host/parallel.h"

namespace tare {

/// Rows of a large table miss the cache, so a loop over some asks for the one that is this many ahead.
inline constexpr std::int64_t rows_ahead = 16;

template <class T>
void prefetch_row(const T* table, std::int64_t row, std::int64_t width) {
  constexpr std::int64_t line = 64 / sizeof(T), most_lines = 4;  // The hardware follows a longer one itself.
  for (std::int64_t at = 0; row >= 0 && at < std::min(width, most_lines * line); at += line)
    __builtin_prefetch(table + row * width + at);
}

/// Notes that `value` is not below `limit`, unless an earlier fault was noted.
inline void report(StatusRef status, std::int64_t value, std::int64_t limit) {
  unsigned long long clear = 0;
  if (std::atomic_ref(status.word->site).compare_exchange_strong(clear, status.site)) {
    status.word->value = value;
    status.word->limit = limit;
  }
}

}  // namespace tare
