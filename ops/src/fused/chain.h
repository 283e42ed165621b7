// A chain is a series of cheap functions, called links, each applied to the result of the previous one. The
// values stay in registers between links, so a link costs one load, whereas a tile function costs two loads
// and a store.
#pragma once

#include <tare/core/dtype.h>

#include <optional>
#include <span>
#include <string_view>

namespace tare {

struct Link {
  int kind;
  int other;  ///< The slot of the second operand, or -1.
};

/// The next tile's memory, in pieces. Prefetching a piece now and then overlaps memory access with the
/// arithmetic.
struct NextTile {
  static constexpr std::int64_t piece_bytes = 512;

  void fetch_piece() {
    if (next == end) return;
    for (std::int64_t at = 0; at < piece_bytes; at += 64) __builtin_prefetch(*next + at, 0, 2);
    ++next;
  }

  const std::byte *const *next = nullptr, *const *end = nullptr;
};

/// Returns the kind of link that applies `function` with the running value as operand number `position`, or
/// nothing if there is no such link. Besides the functions of functions.h, ToBFloat16 and ToFloat16 round a
/// float32 to that precision.
std::optional<int> link_kind(std::string_view function, DType compute, int position);

/// Applies the links to `count` values from `start`. `count` must be a multiple of tile_step.
void run_chain(DType compute, const void* start, std::span<const Link> links, void* const* slots,
               void* result, std::int64_t count, NextTile& ahead);

}  // namespace tare
