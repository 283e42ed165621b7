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

/// For a function that can be a link, with the running value as its operand number `position`.
std::optional<int> link_kind(std::string_view function, DType compute, int position);

/// `count` is a multiple of tile_step.
void run_chain(DType compute, const void* start, std::span<const Link> links, void* const* slots,
               void* result, std::int64_t count);

}  // namespace tare
