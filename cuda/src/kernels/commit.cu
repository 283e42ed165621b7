// Kernels that end a step: the check for non-finite values, and the commit, which is skipped after an error.
#include "commit/finite.h"
#include "commit/op.h"
#include "kernels/launch.cuh"

namespace tare::cuda {
namespace {

/// As many copies as fit in a kernel's arguments. The tensors are small, so each gets one row of blocks and
/// is copied byte by byte.
struct Copies {
  static constexpr std::size_t most = 128;
  struct One {
    const char* from;
    char* to;
    std::int64_t bytes;
  } each[most];
};

__global__ void commit(const __grid_constant__ Copies copies, const StatusWord* status) {
  if (status->site != 0) return;
  const Copies::One& own = copies.each[blockIdx.y];
  for (auto i = first_task(); i < own.bytes; i += task_stride()) own.to[i] = own.from[i];
}

class CommitOnGpu final : public Kernel {
 public:
  CommitOnGpu(const Commit& /*op*/, const Signature& signature) : values_(signature.inputs) {}

  void run(const Launch& launch) const override {
    for (std::size_t first = 0; first < values_.size(); first += Copies::most) {
      const std::size_t count = std::min(Copies::most, values_.size() - first);
      Copies copies{};
      std::int64_t largest = 0;
      for (std::size_t i = 0; i < count; ++i) {
        copies.each[i] = {launch.in<char>(first + i), launch.out<char>(first + i),
                          static_cast<std::int64_t>(values_[first + i].bytes())};
        largest = std::max(largest, copies.each[i].bytes);
      }
      Grid grid = grid_for(largest, 16 * block_size);
      grid.blocks.y = static_cast<unsigned>(count);
      launch_kernel(commit, grid, launch, copies, launch.status.word);
    }
  }

 private:
  Specs values_;
};

/// As many tensors as fit in a kernel's arguments. Each gets a number of blocks in proportion to its size.
template <class T>
struct Checked {
  static constexpr int most = 128;

  struct One {
    const T* values;
    std::int64_t count;
    int input;
    unsigned end_block;
  } each[most];
  T limit;
};

template <class T>
__global__ void check_finite(const __grid_constant__ Checked<T> all, StatusRef status) {
  constexpr int width = 16 / sizeof(T);
  int which = 0;
  while (blockIdx.x >= all.each[which].end_block) ++which;
  const auto& own = all.each[which];
  const unsigned first_block = which > 0 ? all.each[which - 1].end_block : 0;
  const std::int64_t first = std::int64_t{blockIdx.x - first_block} * blockDim.x + threadIdx.x;
  const std::int64_t stride = std::int64_t{own.end_block - first_block} * blockDim.x;
  const std::int64_t runs = reinterpret_cast<std::uintptr_t>(own.values) % 16 == 0 ? own.count / width : 0;

  bool passes = true;  // NaN fails every comparison.
  for (std::int64_t i = first; i < runs; i += stride) {
    const auto run = load_run<width>(own.values + i * width);
#pragma unroll
    for (int k = 0; k < width; ++k) passes &= std::fabs(run[k]) <= all.limit;
  }
  for (std::int64_t i = runs * width + first; i < own.count; i += stride)
    passes &= std::fabs(own.values[i]) <= all.limit;
  if (!passes) report(status, own.input, status_not_finite);
}

class CheckFiniteOnGpu final : public Kernel {
 public:
  CheckFiniteOnGpu(const CheckFinite& op, const Signature& signature)
      : op_({}, op.squares), values_(signature.inputs) {}

  void run(const Launch& launch) const override {
    check_all<float>(launch);
    check_all<double>(launch);
  }

 private:
  template <class T>
  void check_all(const Launch& launch) const {
    Checked<T> all{.each = {}, .limit = op_.limit<T>()};
    int count = 0;
    Grid grid = grid_for(1);
    grid.blocks.x = 0;
    for (int i = 0; i < std::ssize(values_); ++i) {
      if (const std::int64_t elements = values_[i].shape.elements();
          values_[i].dtype == dtype_of<T> && elements > 0) {
        grid.blocks.x += grid_for(elements, 16 * block_size).blocks.x;
        all.each[count++] = {launch.in<T>(i), elements, i, grid.blocks.x};
      }
      if (count == Checked<T>::most || (count > 0 && i + 1 == std::ssize(values_))) {
        launch_kernel(check_finite<T>, grid, launch, all, launch.status);
        count = 0;
        grid.blocks.x = 0;
      }
    }
  }

  CheckFinite op_;
  Specs values_;
};

const KernelFor<Commit, CommitOnGpu> commit_registration(DeviceType::cuda);
const KernelFor<CheckFinite, CheckFiniteOnGpu> check_registration(DeviceType::cuda);

}  // namespace
}  // namespace tare::cuda
