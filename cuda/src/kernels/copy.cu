// Copies between any two layouts: slices, concatenations, permutations and broadcasts.
#include "kernels/copy.cuh"

#include "dispatch/elementwise.h"
#include "kernels/divisor.cuh"

namespace tare::cuda {
namespace {

template <class T>
__global__ void copy(int count, const T* from, const __grid_constant__ DeviceWalk<int> source, T* to,
                     const __grid_constant__ DeviceWalk<int> target) {
#pragma unroll 1
  for (int i = first_task<int>(); i < count; i += task_stride<int>())
    to[target.offset_of(i)] = from[source.offset_of(i)];
}

/// Moves as many neighbouring elements at once as both layouts allow.
class CopyOnGpu final : public Kernel {
 public:
  CopyOnGpu(const TensorSpec& from, const TensorSpec& to) {
    const Walk source = Walk::over(to.shape, from), target = Walk::over(to.shape, to);
    int width = full_width(to.dtype);
    while (width > 1 && !(has_whole_runs(source, from, width) && has_whole_runs(target, to, width)))
      width /= 2;
    const auto in_runs = [=](Walk walk) {
      walk.extent[0] /= width;
      for (int axis = 1; axis < walk.rank; ++axis) walk.stride[axis] /= width;
      return DeviceWalk<int>(walk);
    };
    source_ = in_runs(source);
    target_ = in_runs(target);
    count_ = static_cast<int>(to.shape.elements() / width);
    unit_bytes_ = width * size_of(to.dtype);
  }

  void run(const Launch& launch) const override {
    with_unit(unit_bytes_, [&]<class T>(T) {
      launch_kernel(copy<T>, grid_for(count_), launch, count_, launch.in<T>(0), source_, launch.out<T>(),
                    target_);
    });
  }

 private:
  DeviceWalk<int> source_, target_;
  int count_;
  std::size_t unit_bytes_;
};

constexpr int tile = warp_size;

/// Matrices whose rows are contiguous in the target, and whose columns are contiguous in the source.
struct Transposition {
  int tiles, rows, columns;
  Divisor<int> tiles_down, tiles_across;
  int source_column_stride, target_row_stride;
  DeviceWalk<int> source_matrices, target_matrices;
};

/// A block passes a square tile through shared memory, so that both its reads and its writes are coalesced.
template <class T>
__global__ void transpose(const __grid_constant__ Transposition p, const T* from, T* to) {
  __shared__ T square[tile][tile + 1];  // The extra column avoids bank conflicts.
  const int along = static_cast<int>(threadIdx.x) % tile, first_line = static_cast<int>(threadIdx.x) / tile;
  for (int task = static_cast<int>(blockIdx.x); task < p.tiles; task += static_cast<int>(gridDim.x)) {
    const auto [rest, across] = p.tiles_across.divide(task);
    const auto [matrix, down] = p.tiles_down.divide(rest);
    const int top = down * tile, left = across * tile;
    const T* source = from + p.source_matrices.offset_of(matrix);
    T* target = to + p.target_matrices.offset_of(matrix);
#pragma unroll
    for (int line = 0; line < tile; line += block_size / tile) {
      if (const int column = left + first_line + line; column < p.columns && top + along < p.rows)
        square[first_line + line][along] = source[column * p.source_column_stride + top + along];
    }
    __syncthreads();
#pragma unroll
    for (int line = 0; line < tile; line += block_size / tile) {
      if (const int row = top + first_line + line; row < p.rows && left + along < p.columns)
        target[row * p.target_row_stride + left + along] = square[along][first_line + line];
    }
    __syncthreads();
  }
}

class TransposeOnGpu final : public Kernel {
 public:
  TransposeOnGpu(TensorSpec from, TensorSpec to, int row_axis, int column_axis) : dtype_(to.dtype) {
    const auto narrow = [](std::int64_t number) { return static_cast<int>(number); };
    const int rows = narrow(to.shape[row_axis]), columns = narrow(to.shape[column_axis]);
    const int down = (rows + tile - 1) / tile, across = (columns + tile - 1) / tile;
    to.shape[row_axis] = to.shape[column_axis] = 1;
    from.shape = to.shape;
    problem_ = {narrow(to.shape.elements()) * down * across,
                rows,
                columns,
                Divisor<int>(down),
                Divisor<int>(across),
                narrow(from.strides[column_axis]),
                narrow(to.strides[row_axis]),
                DeviceWalk<int>(Walk::over(to.shape, from)),
                DeviceWalk<int>(Walk::over(to.shape, to))};
  }

  void run(const Launch& launch) const override {
    with_unit(size_of(dtype_), [&]<class T>(T) {
      launch_kernel(transpose<T>, grid_for(problem_.tiles, 1), launch, problem_, launch.in<T>(0),
                    launch.out<T>());
    });
  }

 private:
  Transposition problem_;
  DType dtype_;
};

/// Returns the axis with stride 1 if it is at least a quarter of a tile long, and otherwise -1.
int long_contiguous_axis(const TensorSpec& spec) {
  for (int axis = 0; axis < spec.shape.rank(); ++axis) {
    if (spec.strides[axis] == 1 && spec.shape[axis] >= tile / 4) return axis;
  }
  return -1;
}

}  // namespace

std::unique_ptr<Kernel> prepare_copy(const Shape& shape, const Signature& signature) {
  if (!fits_32_bits(signature)) return nullptr;
  const TensorSpec from = broadcast_spec("copy", signature.inputs[0], shape);
  const TensorSpec& to = signature.outputs[0];
  const int rows = long_contiguous_axis(from), columns = long_contiguous_axis(to);
  if (rows >= 0 && columns >= 0 && rows != columns)
    return std::make_unique<TransposeOnGpu>(from, to, rows, columns);
  return std::make_unique<CopyOnGpu>(from, to);
}

}  // namespace tare::cuda
