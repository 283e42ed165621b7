// A run of cheap functions, each applied to the result of the one before. Between them the values stay in
// registers, so a link costs one load where a tile function costs two and a store.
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

/// The memory of the next tile, in pieces. Fetching one now and then keeps memory busy during the arithmetic.
struct NextTile {
  static constexpr std::int64_t piece_bytes = 512;

  void fetch_piece() {
    if (next == end) return;
    for (std::int64_t at = 0; at < piece_bytes; at += 64) __builtin_prefetch(*next + at, 0, 2);
    ++next;
  }

  const std::byte *const *next = nullptr, *const *end = nullptr;
};

/// For a function that can be a link, with the running value as its operand number `position`. Besides
/// those of functions.h, ToBFloat16 and ToFloat16 round a float32 to that precision.
std::optional<int> link_kind(std::string_view function, DType compute, int position);

/// `count` is a multiple of tile_step.
void run_chain(DType compute, const void* start, std::span<const Link> links, void* const* slots,
               void* result, std::int64_t count, NextTile& ahead);

}  // namespace tare
