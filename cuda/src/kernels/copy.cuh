#pragma once

#include "kernels/launch.cuh"

namespace tare::cuda {

/// An untyped group of bytes that a kernel moves in one access.
template <int bytes>
using Unit = std::conditional_t<(bytes >= 4), Run<unsigned, (bytes + 3) / 4>,
                                std::conditional_t<bytes == 2, std::uint16_t, std::uint8_t>>;

/// Calls `f(Unit<bytes>{})`, for a power of two up to 16.
template <class F>
void with_unit(std::size_t bytes, F f) {
  switch (bytes) {
    case 1: return f(Unit<1>{});
    case 2: return f(Unit<2>{});
    case 4: return f(Unit<4>{});
    case 8: return f(Unit<8>{});
    default: return f(Unit<16>{});
  }
}

/// Returns a kernel that copies its input, broadcast to `shape`, to an output of the same dtype. Returns null
/// if the tensors need 64-bit indices.
std::unique_ptr<Kernel> prepare_copy(const Shape& shape, const Signature& signature);

}  // namespace tare::cuda
