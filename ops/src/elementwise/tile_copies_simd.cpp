// Loads tiles from tensors of any layout and type, and stores them back.
#include "elementwise/tiles.h"
#include "simd/pack.h"

// This must come after the definition of TARE_PORTABLE.
#include "elementwise/convert.h"

namespace tare::HWY_NAMESPACE {
namespace {

template <class To, class From>
To cast(From value) {
  if constexpr (is_half<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (is_half<To>) {
    return To(static_cast<float>(value));
  } else {
    return convert<To>(value);
  }
}

/// Calls `row(offset, done, length)` for each stretch of the innermost axis within the positions asked for.
template <class Row>
void for_each_row(const Walk& walk, std::int64_t first, std::int64_t count, Row row) {
  std::int64_t index[Shape::max_rank] = {};
  std::int64_t offset = 0;
  for (int axis = 0; axis < walk.rank && first > 0; first /= walk.extent[axis++]) {
    index[axis] = first % walk.extent[axis];
    offset += index[axis] * walk.stride[axis];
  }
  for (std::int64_t done = 0; done < count;) {
    const std::int64_t length = std::min(count - done, walk.extent[0] - index[0]);
    row(offset, done, length);
    done += length;
    offset -= std::exchange(index[0], 0) * walk.stride[0];
    for (int axis = 1; axis < walk.rank; ++axis) {
      offset += walk.stride[axis];
      if (++index[axis] < walk.extent[axis]) break;
      offset -= std::exchange(index[axis], 0) * walk.stride[axis];
    }
  }
}

template <class Stored, class T>
void load(void* tensor, const Walk& walk, std::int64_t first, std::int64_t count, void* tile) {
  const std::int64_t stride = walk.stride[0];
  for_each_row(walk, first, count, [&](std::int64_t offset, std::int64_t done, std::int64_t length) {
    const Stored* __restrict from = static_cast<const Stored*>(tensor) + offset;
    T* __restrict to = static_cast<T*>(tile) + done;
    if constexpr (std::is_same_v<Computed<Stored>, T> && std::is_floating_point_v<T>) {
      if (stride == 1) return copy_run(from, length, to);
    }
    if (stride == 0) {
      std::fill_n(to, length, cast<T>(*from));
    } else {  // The compiler makes a vectorised version for a stride of 1.
      for (std::int64_t i = 0; i < length; ++i) to[i] = cast<T>(from[i * stride]);
    }
  });
}

template <class Stored, class T>
void store(void* tensor, const Walk& walk, std::int64_t first, std::int64_t count, void* tile) {
  const std::int64_t stride = walk.stride[0];
  for_each_row(walk, first, count, [&](std::int64_t offset, std::int64_t done, std::int64_t length) {
    const T* __restrict from = static_cast<const T*>(tile) + done;
    Stored* __restrict to = static_cast<Stored*>(tensor) + offset;
    if constexpr (std::is_same_v<Computed<Stored>, T> && std::is_floating_point_v<T>) {
      if (stride == 1) return copy_run(from, length, to);
    }
    for (std::int64_t i = 0; i < length; ++i) to[i * stride] = cast<Stored>(from[i]);
  });
}

template <class F>
TileCopy with_types(DType stored, DType compute, F f) {
  return with_compute_type(compute, [&](auto t) -> TileCopy {
    switch (stored) {
      case float32: return f(float{}, t);
      case float64: return f(double{}, t);
      case bfloat16: return f(BFloat16{}, t);
      case float16: return f(Float16{}, t);
      case int32: return f(std::int32_t{}, t);
      case int64: return f(std::int64_t{}, t);
      case uint8: return f(std::uint8_t{}, t);
      default: return f(bool{}, t);
    }
  });
}

}  // namespace

TileCopy tile_load(DType stored, DType compute) {
  return with_types(stored, compute, []<class Stored, class T>(Stored, T) { return &load<Stored, T>; });
}

TileCopy tile_store(DType stored, DType compute) {
  return with_types(stored, compute, []<class Stored, class T>(Stored, T) { return &store<Stored, T>; });
}

}  // namespace tare::HWY_NAMESPACE

namespace tare {
TARE_SIMD_FUNCTION(TileCopy, tile_load, (DType stored, DType compute), (stored, compute))
TARE_SIMD_FUNCTION(TileCopy, tile_store, (DType stored, DType compute), (stored, compute))
}  // namespace tare
