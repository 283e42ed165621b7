// A Fused op as a list of calls to the tile functions that eager ops use, to be run once for each tile.
//
// Slots number the places that hold a tile: first the op's inputs and outputs, whose own memory serves where
// it is contiguous and of the right type; then constants; then scratch tiles.
#pragma once

#include "elementwise/tiles.h"
#include "fused/chain.h"
#include "fused/op.h"

namespace tare {

struct alignas(64) Tile {
  std::byte bytes[tile_size * sizeof(double)];
};

struct TileCall {
  enum class Kind : std::uint8_t {
    load,    ///< From the input operands[0].
    store,   ///< To the output `result`.
    widen,   ///< A load from another tile.
    narrow,  ///< A store to another tile.
    apply,
    chain,
    sum,
  };

  Kind kind;
  DType compute;
  std::vector<int> operands = {};
  int result = -1;
  TileCopy copy = nullptr;
  Walk walk = {1, {tile_size}, {1}};
  /// Values that repeat this often, such as a bias, are loaded once, into as many scratch tiles as hold a
  /// period and a tile. The slot then points into those.
  std::int64_t period = 0;
  int total = 0;  ///< Which of the op's sums it adds to.
  std::string_view name = {};
  TileFunction function = {};
  std::vector<Link> links = {};
};

struct TileProgram {
  /// With `direct`, it may read and write tensors in place, and so suits only multiples of tile_step
  /// elements.
  TileProgram(const Fused& op, const Signature& signature, bool direct);

  std::vector<TileCall> calls;
  std::vector<Tile> constants;
  int first_tile = 0, tiles = 0;
};

}  // namespace tare
