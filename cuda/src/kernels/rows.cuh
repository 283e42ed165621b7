// Support for kernels that reduce a row and then rewrite it, such as softmax and LayerNorm. They keep the row
// in registers, so they read it only once. A few threads, called lanes, share each row, and each holds some
// of its runs.
#pragma once

#include "fused/addressing.h"
#include "kernels/launch.cuh"

namespace tare::cuda {

/// The number of elements in a run. Float32 uses the same width as the 16-bit types, so that a row gives
/// bit-identical results whether or not it was first converted to float32.
template <class Stored>
inline constexpr int row_width_of = sizeof(Stored) == 8 ? 4 : 8;

struct Rows {
  /// Divides rows among threads that each hold up to `held` elements, in runs of `width`.
  Rows(std::int64_t count, std::int64_t length, int width, int held, int most_lanes)
      : count(count),
        length(static_cast<int>(length)),
        // Even a short row gets enough lanes to read whole cache lines.
        lanes(std::max(power_of_two((length + held - 1) / held, most_lanes),
                       power_of_two(length / width, width > 1 ? 8 : warp_size))),
        tiles(static_cast<int>((length - 1) / (lanes * held) + 1)) {}

  Grid grid() const {
    const int threads = std::max(lanes, block_size);
    return grid_for(count, threads / lanes, threads);
  }

  std::int64_t count;
  int length, lanes;
  int tiles;  ///< More than one for a row that is too long for the registers.
};

/// One thread's share of a row, or of a tile of a row that is too long for the registers.
template <int width, int held>
struct Share {
  static constexpr int runs = held / width;

  template <class T>
  struct Values {
    Run<T, width> runs[held / width];
  };
  template <class Stored>
  struct Loaded {
    StoredRun<Stored, width> runs[held / width];
  };

  /// Calls `f(j, position)` for each of this thread's runs that lies within the row.
  template <class F>
  __device__ void for_each_run(F f) const {
#pragma unroll
    for (int j = 0; j < runs; ++j) {
      if (const int position = first + j * stride; position < length) f(j, position);
    }
  }

  /// Calls `f(j, k)` for element k of each run j.
  template <class F>
  __device__ void for_each(F f) const {
    for_each_run([&](int j, int /*position*/) {
#pragma unroll
      for (int k = 0; k < width; ++k) f(j, k);
    });
  }

  /// Loads this thread's runs. Nothing here uses a loaded value, so all the loads are in flight at once.
  template <class Stored>
  __device__ Loaded<Stored> load(const Stored* row) const {
    Loaded<Stored> loaded{};
    for_each_run([&](int j, int position) { loaded.runs[j] = load_run<width>(row + position); });
    return loaded;
  }

  template <class Stored>
  __device__ Values<Computed<Stored>> load_values(const Stored* row) const {
    const Loaded<Stored> loaded = load(row);
    Values<Computed<Stored>> values;
#pragma unroll
    for (int i = 0; i < held; ++i) values.runs[i / width].each[i % width] = loaded.runs[i / width][i % width];
    return values;
  }

  /// Stores `value(j, k)` as each element.
  template <class Stored, class Value>
  __device__ void store(Stored* row, Value value) const {
    for_each_run([&](int j, int position) {
      Run<Computed<Stored>, width> run;
#pragma unroll
      for (int k = 0; k < width; ++k) run.each[k] = value(j, k);
      store_run(row + position, run);
    });
  }

  __device__ Share of_tile(int tile) const { return {first + tile * runs * stride, stride, length}; }
  /// Returns whether `position`, in whichever tile, belongs to this thread.
  __device__ bool holds(int position) const { return (position & (stride - width)) == first; }

  int first, stride, length;
};

/// Calls `f(row, share)` on every thread of the block, so `f` may synchronise. Threads past the last row get
/// a share of length 0.
template <int width, int held, class F>
__device__ void for_each_row(const Rows& rows, F f) {
  const int thread = static_cast<int>(threadIdx.x), shift = __ffs(rows.lanes) - 1;
  const int per_block = static_cast<int>(blockDim.x) >> shift;
  for (std::int64_t first = std::int64_t{blockIdx.x} * per_block; first < rows.count;
       first += std::int64_t{gridDim.x} * per_block) {
    const std::int64_t row = first + (thread >> shift);
    f(row, Share<width, held>{(thread & (rows.lanes - 1)) * width, rows.lanes * width,
                              row < rows.count ? rows.length : 0});
  }
}

/// Merges the values of the lanes of each row, and gives all of them the result. The whole block must call
/// it.
template <class T, class Merge>
__device__ T across_row(T value, int lanes, Merge merge) {
  const auto within_warp = [&](int count) {
#pragma unroll
    for (int bit = 1; bit < warp_size; bit *= 2) {
      if (bit < count) value = merge(value, from_partner(value, bit));
    }
  };
  within_warp(lanes);
  if (lanes <= warp_size) return value;

  __shared__ T of_warp[warp_size];
  const unsigned warps = lanes / warp_size, warp = threadIdx.x / warp_size;
  if (threadIdx.x % warp_size == 0) of_warp[warp] = value;
  __syncthreads();
  value = of_warp[(warp & ~(warps - 1)) + (threadIdx.x & (warps - 1))];
  __syncthreads();  // The next call writes of_warp again.
  within_warp(static_cast<int>(warps));
  return value;
}

template <class T>
__device__ T sum_across_row(T value, int lanes) {
  return across_row(value, lanes, [](T a, T b) { return a + b; });
}

/// Chooses the kernel for rows of `length` elements, given all the operands that it accesses in runs.
class RowLayout {
 public:
  RowLayout(DType dtype, std::int64_t length, const Specs& operands)
      : dtype_(dtype), by_runs_(has_whole_runs(length, dtype == float64 ? 4 : 8, operands)) {}

  /// Calls `f(Stored{}, Addressing<int, width>())`.
  template <class F>
  void apply(F f) const {
    with_stored_real(dtype_, [&]<class Stored>(Stored stored) {
      by_runs_ ? f(stored, Addressing<int, row_width_of<Stored>>()) : f(stored, Addressing<int, 1>());
    });
  }

 private:
  DType dtype_;
  bool by_runs_;
};

}  // namespace tare::cuda
