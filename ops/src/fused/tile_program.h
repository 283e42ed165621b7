// A Fused op as a list of calls to the tile functions that eager ops use, to be run once for each tile.
//
// A slot is a numbered place that holds a tile. The op's inputs and outputs come first; their own memory
// serves as the tile if it is contiguous and of the right type. Constants come next, and then scratch tiles.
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
    load,    ///< Loads from the input `operands[0]`.
    store,   ///< Stores to the output `result`.
    widen,   ///< Converts another tile to the compute type.
    narrow,  ///< Converts to a narrower type in another tile.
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
  /// If above 0, the input repeats with this period, as a bias does. It is loaded only once, into enough
  /// scratch tiles for one period plus one tile, and the slot then points into those tiles.
  std::int64_t period = 0;
  int total = 0;  ///< Which of the op's sums the call adds to.
  std::string_view name = {};
  TileFunction function = {};
  std::vector<Link> links = {};
};

struct TileProgram {
  /// With `direct`, the program may read and write the tensors' own memory, and so can process only multiples
  /// of tile_step elements.
  TileProgram(const Fused& op, const Signature& signature, bool direct);

  std::vector<TileCall> calls;
  std::vector<Tile> constants;
  int first_tile = 0, tiles = 0;
};

}  // namespace tare
