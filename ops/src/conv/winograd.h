// Winograd's F(2x2, 3x3) (Lavin and Gray, 2016): a tile of 2 x 2 outputs takes 16 products where the direct
// way takes 36. With d for the tile's 4 x 4 inputs and g for a filter,
//
//   y = A' ((G g G') . (B' d B)) A        dg = G' ((A dy A') . (B' d B)) G
//
// Summed over channels, or for dg over tiles, each of the 16 points is a matrix product. The transforms have
// only the factors 1 and 1/2, so they lose no more digits than the direct sum does.
#pragma once

#include <array>

#include "matmul/tile.h"

namespace tare::HWY_NAMESPACE::winograd {

inline constexpr std::int64_t points = 16;

using Floats = Pack<float>;
template <std::size_t size>
using Line = std::array<Floats, size>;

// The transforms along one axis.

/// B'
inline Line<4> of_inputs(const Line<4>& d) { return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]}; }
/// G
inline Line<4> of_filter(const Line<3>& g) {
  const Floats ends = g[0] + g[2];
  return {g[0], (ends + g[1]) * 0.5F, (ends - g[1]) * 0.5F, g[2]};
}
/// A
inline Line<4> of_outputs(const Line<2>& y) { return {y[0], y[0] + y[1], y[0] - y[1], -y[1]}; }
/// A'
inline Line<2> to_outputs(const Line<4>& m) { return {m[0] + m[1] + m[2], m[1] - m[2] - m[3]}; }
/// G'
inline Line<3> to_filter(const Line<4>& u) {
  const Floats middle = (u[1] + u[2]) * 0.5F;
  return {u[0] + middle, (u[1] - u[2]) * 0.5F, middle + u[3]};
}

/// Applies a transform along both axes of the square that `load(i, j)` reads, and calls `store(i, j, value)`
/// with the results.
template <std::size_t from, std::size_t to, class Load, class Store>
[[gnu::always_inline]] inline void transform(Line<to> (&along)(const Line<from>&), Load load, Store store) {
  Line<from> columns[to];
#pragma GCC unroll 4
  for (std::size_t i = 0; i < from; ++i) {
    Line<from> row;
#pragma GCC unroll 4
    for (std::size_t j = 0; j < from; ++j) row[j] = load(i, j);
    const Line<to> transformed = along(row);
#pragma GCC unroll 4
    for (std::size_t j = 0; j < to; ++j) columns[j][i] = transformed[j];
  }
#pragma GCC unroll 4
  for (std::size_t j = 0; j < to; ++j) {
    const Line<to> transformed = along(columns[j]);
#pragma GCC unroll 4
    for (std::size_t i = 0; i < to; ++i) store(i, j, transformed[i]);
  }
}

/// A batch of images, divided into tiles.
template <class Stored>
struct Images {
  /// Returns pointers to the pixels of a tile's square, row by row, with null for padding.
  template <std::size_t side>
  std::array<Stored*, side * side> square_of(std::int64_t tile) const {
    const std::int64_t band = tile / tiles_across, image = band / tiles_down;
    const std::int64_t first_row = 2 * (band % tiles_down) - top,
                       first_column = 2 * (tile % tiles_across) - left;
    constexpr auto last = static_cast<std::int64_t>(side) - 1;
    const bool is_inside =
        first_row >= 0 && first_row + last < height && first_column >= 0 && first_column + last < width;
    const std::int64_t corner = ((image * height + first_row) * width + first_column) * channels;
    std::array<Stored*, side * side> pixels;
#pragma GCC unroll 16
    for (std::size_t i = 0; i < side * side; ++i) {
      const auto down = static_cast<std::int64_t>(i / side), across = static_cast<std::int64_t>(i % side);
      const std::int64_t row = first_row + down, column = first_column + across;
      const bool is_real = is_inside || (row >= 0 && row < height && column >= 0 && column < width);
      pixels[i] = is_real ? data + (corner + (down * width + across) * channels) : nullptr;
    }
    return pixels;
  }

  /// Returns roughly the memory that `count` tiles from `tile` on will touch, for prefetching. `side` is the
  /// side of a tile's square.
  Ahead ahead(std::int64_t tile, std::int64_t count, std::int64_t side) const {
    const std::int64_t band = tile / tiles_across, across = tile % tiles_across;
    const std::int64_t row =
        band / tiles_down * height + std::max<std::int64_t>(2 * (band % tiles_down) - top, 0);
    const Stored* start = data + row * width * channels;
    if (across + count <= tiles_across)
      return {start + std::min(2 * across, width) * channels, side, (2 * count + side - 2) * channels,
              width * channels};
    return {start, 1, (2 * ((across + count - 1) / tiles_across) + side) * width * channels, 0};
  }

  /// Transforms `count` channels of a tile into 16 rows, which are `stride` apart and padded to whole packs.
  template <std::size_t side>
  [[gnu::flatten]] void read(Line<4> (&along)(const Line<side>&), std::int64_t tile, std::int64_t count,
                             float* to, std::int64_t stride) const {
    const auto pixels = square_of<side>(tile);
    for_packs<float>(0, count, [&](std::int64_t c, std::int64_t lanes) {
      transform(
          along,
          [&](auto i, auto j) {
            const Stored* pixel = pixels[side * i + j];
            return pixel != nullptr ? Floats::load(pixel + c, lanes) : 0;
          },
          [&](auto i, auto j, Floats value) { value.store(to + (4 * i + j) * stride + c); });
    });
  }

  /// Transforms 16 rows back into a tile's 2 x 2 outputs, and adds the bias.
  [[gnu::flatten]] void write(std::int64_t tile, const float* from, std::int64_t stride,
                              const Stored* bias) const {
    const auto pixels = square_of<2>(tile);
    for_packs<float>(0, channels, [&](std::int64_t c, std::int64_t lanes) {
      const Floats added = bias != nullptr ? Floats::load(bias + c, lanes) : 0;
      transform(
          to_outputs, [&](auto i, auto j) { return Floats::load(from + (4 * i + j) * stride + c); },
          [&](auto i, auto j, Floats value) {
            if (pixels[2 * i + j] != nullptr) (value + added).store(pixels[2 * i + j] + c, lanes);
          });
    });
  }

  Stored* data;
  std::int64_t height, width, channels;
  std::int64_t top, left;  ///< How far before its outputs a tile's square starts.
  std::int64_t tiles_down, tiles_across;
};

}  // namespace tare::HWY_NAMESPACE::winograd
