#include "commit/finite.h"
#include "commit/op.h"
#include "kernels/launch.cuh"

namespace tare::cuda {
namespace {

/// As many as a kernel's arguments have room for. They are small, so each is a row of blocks that copies
/// bytes.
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

template <class T>
__global__ void check_finite(const T* values, std::int64_t count, StatusRef status) {
  for (auto i = first_task(); i < count; i += task_stride()) {
    if (values[i] * 0 != 0) report(status, 0, status_not_finite);  // The product is NaN for an infinity too.
  }
}

class CheckFiniteOnGpu final : public Kernel {
 public:
  CheckFiniteOnGpu(const CheckFinite& /*op*/, const Signature& signature) : values_(signature.inputs[0]) {}

  void run(const Launch& launch) const override {
    const std::int64_t count = values_.shape.elements();
    if (count == 0) return;
    if (values_.dtype == float32) {
      launch_kernel(check_finite<float>, grid_for(count), launch, launch.in<float>(0), count, launch.status);
    } else {
      launch_kernel(check_finite<double>, grid_for(count), launch, launch.in<double>(0), count,
                    launch.status);
    }
  }

 private:
  TensorSpec values_;
};

const KernelFor<Commit, CommitOnGpu> commit_registration(DeviceType::cuda);
const KernelFor<CheckFinite, CheckFiniteOnGpu> check_registration(DeviceType::cuda);

}  // namespace
}  // namespace tare::cuda
