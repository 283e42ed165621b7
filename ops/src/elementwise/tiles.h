// On the CPU, element-wise work is done on tiles: short contiguous runs in the compute type that stay in the
// L1 cache. Loads and stores handle all layouts and storage types, so each function is compiled only once for
// each compute type.
#pragma once

#include <string_view>

#include "dispatch/walk.h"

namespace tare {

inline constexpr std::int64_t tile_size = 512;
/// Tile functions work on whole multiples of this many elements.
inline constexpr std::int64_t tile_step = 16;

struct TileFunction {
  int arity = 0;
  void (*apply)(const void* const* operands, void* result, std::int64_t count) = nullptr;
};
TileFunction tile_function(std::string_view name, DType compute);

/// Copies positions `first` to `first + count` of a tensor into a tile, or back, converting them.
using TileCopy = void (*)(void* tensor, const Walk& walk, std::int64_t first, std::int64_t count, void* tile);
inline constexpr Walk in_order{1, {INT64_MAX}, {1}};
TileCopy tile_load(DType stored, DType compute);
TileCopy tile_store(DType stored, DType compute);

}  // namespace tare
