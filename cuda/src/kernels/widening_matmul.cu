// Multiplies float32 inputs by 16-bit or 8-bit weights, which cuBLAS does not support. With only a few input
// rows, a kernel reads the weights directly. With more, the weights are converted to float32 in the
// workspace, one tile at a time, for cuBLAS.
#include "dispatch/elementwise.h"
#include "dispatch/registry.h"
#include "kernels/launch.cuh"
#include "matmul/op.h"

namespace tare::cuda {
namespace {

constexpr int most_rows = 4, run_width = 8, columns_in_block = block_size / warp_size;

template <class Stored>
__device__ float weight_in(const StoredRun<Stored, run_width>& weights, int k) {
  if constexpr (sizeof(Stored) == 1) {
    return static_cast<float>(weights.run.each[k]) - 128;
  } else {
    return weights[k];
  }
}

/// Each warp computes the dot products of one row of the weights with every input row.
template <class Stored>
__global__ void __launch_bounds__(block_size)
    few_rows(const __grid_constant__ Gemm p, const float* __restrict__ a, const Stored* __restrict__ b,
             float* c) {
  const int lane = static_cast<int>(threadIdx.x) % warp_size,
            warp = static_cast<int>(threadIdx.x) / warp_size;
  for (std::int64_t first = std::int64_t{blockIdx.x} * columns_in_block; first < p.n;
       first += std::int64_t{gridDim.x} * columns_in_block) {
    const std::int64_t column = first + warp, depth = column < p.n ? p.k : 0;
    float sums[most_rows] = {};
    for (std::int64_t k = lane * run_width; k < depth; k += warp_size * run_width) {
      const auto weights = load_run<run_width>(b + column * p.b.leading + k);
#pragma unroll
      for (int i = 0; i < most_rows; ++i) {
        if (i >= p.m) continue;
        const auto x = load_run<run_width>(a + i * p.a.leading + k);
#pragma unroll
        for (int j = 0; j < run_width; ++j) sums[i] += x[j] * weight_in(weights, j);
      }
    }
#pragma unroll
    for (int i = 0; i < most_rows; ++i) {
      if (i >= p.m) continue;
      for (int bit = 1; bit < warp_size; bit *= 2) sums[i] += from_partner(sums[i], bit);
      if (lane == 0 && column < p.n) c[i * p.c_leading + column] = sums[i];
    }
  }
}

class FewRowsOnGpu final : public Kernel {
 public:
  static bool suits(const Gemm& p, const Signature& signature) {
    return p.m <= most_rows && p.b.transposed && !p.a.transposed &&
           (p.k | p.a.leading | p.b.leading) % run_width == 0 && signature.inputs[0].alignment() == 16 &&
           signature.inputs[1].alignment() == 16;
  }

  FewRowsOnGpu(const Gemm& problem, DType weights) : problem_(problem), weights_(weights) {}

  void run(const Launch& launch) const override {
    if (weights_ == uint8) return queue<std::uint8_t>(launch);
    weights_ == bfloat16 ? queue<BFloat16>(launch) : queue<Float16>(launch);
  }

 private:
  template <class Stored>
  void queue(const Launch& launch) const {
    launch_kernel(few_rows<Stored>, grid_for(problem_.n, columns_in_block), launch, problem_,
                  launch.in<float>(0), launch.in<Stored>(1), launch.out<float>());
  }

  Gemm problem_;
  DType weights_;
};

/// A tile is a range of the weights' rows, as stored. If the weights are transposed, each tile gives some
/// columns of the result. Otherwise each gives a partial sum of the whole result.
class ByWidenedTiles final : public Kernel {
 public:
  ByWidenedTiles(const WideningMatMul& op, const Gemm& p, const Signature& signature) {
    const int axis = p.b.transposed ? 1 : 0;
    const Shape& shape = signature.inputs[1].shape;
    const std::int64_t length = shape[1 - axis], at_once = WideningMatMul::tile_rows(length);
    for (std::int64_t first = 0; first < shape[axis]; first += at_once) {
      const std::int64_t rows = std::min(at_once, shape[axis] - first);
      TensorSpec a = signature.inputs[0], b = signature.inputs[1], c = signature.outputs[0];
      const auto cut = [&](TensorSpec& spec, int along) {
        spec.shape[along] = rows;
        spec.offset += first * spec.strides[along];
        return first * spec.strides[along];
      };
      Tile& tile = tiles_.emplace_back();
      tile.b = cut(b, axis) * static_cast<std::int64_t>(size_of(b.dtype));
      p.b.transposed ? tile.c = cut(c, 1) : tile.a = cut(a, 1);

      const TensorSpec narrow{b.dtype, {rows, length}, {p.b.leading, 1}, b.offset};
      const TensorSpec wide = TensorSpec::dense(narrow.shape, float32);
      Elementwise widen("to", b.dtype == uint8 ? "Subtract" : "Identity", float32, wide.shape, float32);
      if (b.dtype == uint8) widen.constants[1] = Scalar(128.0);
      tile.widen = prepare(widen, {signature.device, {narrow}, {wide}});
      Specs operands{a, p.b.transposed ? TensorSpec{float32, b.shape, {1, length}} : wide};
      if (first > 0 && !p.b.transposed) operands.push_back(c);
      tile.multiply = prepare(MatMul(op.allows_tf32), {signature.device, operands, {c}});
      workspace_bytes = std::max(workspace_bytes, wide.bytes());
    }
  }

  void run(const Launch& launch) const override {
    for (const Tile& tile : tiles_) {
      void* narrow = static_cast<std::byte*>(launch.inputs[1]) + tile.b;
      void* factors[] = {static_cast<float*>(launch.inputs[0]) + tile.a, launch.workspace};
      void* result = launch.out<float>() + tile.c;
      tile.widen->run({.inputs = {&narrow, 1}, .outputs = {&launch.workspace, 1}, .stream = launch.stream});
      tile.multiply->run({.inputs = factors, .outputs = {&result, 1}, .stream = launch.stream});
    }
  }

 private:
  struct Tile {
    /// The tile's offset in each operand: in bytes for `b`, otherwise in elements.
    std::int64_t a = 0, b = 0, c = 0;
    std::shared_ptr<const Kernel> widen, multiply;
  };

  std::vector<Tile> tiles_;
};

std::unique_ptr<Kernel> prepare_widening(const Op& op, const Signature& signature) {
  const Gemm p = Gemm::of(signature);
  if (FewRowsOnGpu::suits(p, signature)) return std::make_unique<FewRowsOnGpu>(p, signature.inputs[1].dtype);
  return std::make_unique<ByWidenedTiles>(static_cast<const WideningMatMul&>(op), p, signature);
}

const KernelRegistration registration(typeid(WideningMatMul), DeviceType::cuda, prepare_widening);

}  // namespace
}  // namespace tare::cuda
