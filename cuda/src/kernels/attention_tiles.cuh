// The matrix products of attention, for a block of 16 x 16 threads. A block owns one tile of rows, either
// queries or keys, and loops over the tiles of the other kind. Each thread holds `side` x `side` query-key
// pairs and, for each of its `side` own rows, every sixteenth feature.
#pragma once

#include "kernels/launch.cuh"

namespace tare::cuda {

/// A view of some rows of one head. Rows from `count` onwards read as 0.
template <class T>
struct HeadRows {
  __device__ T at(int row, int feature) const {
    return row < count && feature < width ? data[row * stride + feature] : T(0);
  }

  const T* data;
  std::int64_t stride;
  int count, width;
};

/// Rows have at most 16 times `depth` features.
template <class Real, int own_side, int own_depth>
struct AttentionTiles {
  using T = Real;
  static constexpr int side = own_side, depth = own_depth, lanes = 16, threads = lanes * lanes,
                       rows = lanes * side;
  using Pairs = T[side][side];
  using Sums = T[side][depth];

  __device__ static int lane() { return static_cast<int>(threadIdx.x) % lanes; }
  __device__ static int own_row(int i) { return static_cast<int>(threadIdx.x) / lanes * side + i; }
  __device__ static int other_row(int j) { return lane() * side + j; }

  /// Merges `value` across the 16 threads that own the same rows.
  template <class Merge>
  __device__ static T merged(T value, Merge merge) {
    for (int bit = 1; bit < lanes; bit *= 2) value = merge(value, from_partner(value, bit));
    return value;
  }
  __device__ static T total(T value) {
    return merged(value, [](T a, T b) { return a + b; });
  }

  /// Computes the dot product of each own row with each other row.
  __device__ void multiply(const HeadRows<T>& own, const HeadRows<T>& other, Pairs& pairs) {
    for (auto& row : pairs) {
      for (T& each : row) each = 0;
    }
    for (int first = 0; first < own.width; first += lanes) {
      __syncthreads();
      for (int i = 0; i < side; ++i) {
        left[lane()][own_row(i)] = own.at(own_row(i), first + lane());
        right[lane()][own_row(i)] = other.at(own_row(i), first + lane());
      }
      __syncthreads();
#pragma unroll 4
      for (int k = 0; k < lanes; ++k) {
        for (int i = 0; i < side; ++i) {
          for (int j = 0; j < side; ++j) pairs[i][j] += left[k][own_row(i)] * right[k][other_row(j)];
        }
      }
    }
  }

  /// Adds the other rows to `sums`, each weighted by its entry in `pairs`.
  __device__ void accumulate(const Pairs& pairs, const HeadRows<T>& other, Sums& sums) {
    __syncthreads();
    for (int i = 0; i < side; ++i) {
      for (int j = 0; j < side; ++j) factors[other_row(j)][own_row(i)] = pairs[i][j];
    }
    for (int first = 0; first < other.count; first += lanes) {
      const int own = static_cast<int>(threadIdx.x) / lanes;
      if (first > 0) __syncthreads();
      for (int c = 0; c < depth; ++c)
        terms[own][c * lanes + lane()] = other.at(first + own, c * lanes + lane());
      __syncthreads();
#pragma unroll 2
      for (int k = 0; k < lanes; ++k) {
        for (int c = 0; c < depth; ++c) {
          for (int i = 0; i < side; ++i)
            sums[i][c] += factors[first + k][own_row(i)] * terms[k][c * lanes + lane()];
        }
      }
    }
  }

  /// Returns whether `holds` is true on any thread of the block.
  __device__ bool any(bool holds) {
    __syncthreads();
    if (const T count = total(holds ? 1 : 0); lane() == 0) votes[threadIdx.x / lanes] = count;
    __syncthreads();
    return total(votes[lane()]) > 0;
  }

  // These live in shared memory. The padding avoids bank conflicts within a column, and keeps rows aligned.
  alignas(16) T left[lanes][rows + 4], right[lanes][rows + 4], factors[rows][rows + 4];
  T terms[lanes][lanes * depth], votes[lanes];
};

}  // namespace tare::cuda
