// Kernels that copy tensors between the host and a GPU.
#include "autograd/copy.h"
#include "device/gpu.h"
#include "device/pinned.h"
#include "device/prefetch_buffer.h"

namespace tare::cuda {
namespace {

class TransferOnGpu final : public Kernel {
 public:
  TransferOnGpu(const Transfer& op, const Signature& signature)
      : direction_(op.direction), bytes_(signature.inputs[0].bytes()), gpu_(Gpu::of(signature.device)) {}

  void run(const Launch& launch) const override {
    if (direction_ == Transfer::Direction::upload) {
      upload(launch.outputs[0], launch.inputs[0]);
    } else {
      check(cudaMemcpyAsync(launch.outputs[0], launch.inputs[0], bytes_, cudaMemcpyDeviceToHost,
                            gpu_.stream().get()),
            "cudaMemcpyAsync");
    }
  }

 private:
  void upload(void* to, const void* from) const {
    if (const std::shared_ptr<PinnedPool> pool = PinnedPool::holding(from)) {
      void* prefetch_buffer = pool->attachment(
          Device::cuda(gpu_.index()), [&] { return std::make_shared<PrefetchBuffer>(gpu_.stream()); });
      if (static_cast<PrefetchBuffer*>(prefetch_buffer)->upload(to, from, bytes_)) return;
    }
    gpu_.staging().upload(to, from, bytes_);
  }

  Transfer::Direction direction_;
  std::size_t bytes_;
  Gpu& gpu_;
};

class OffloadOnGpu final : public Kernel {
 public:
  OffloadOnGpu(const Offload& op, const Signature& signature)
      : kind_(op.direction == Transfer::Direction::upload ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost),
        bytes_(signature.inputs[0].bytes()) {}

  void run(const Launch& launch) const override {
    check(cudaMemcpyAsync(launch.outputs[0], launch.inputs[0], bytes_, kind_,
                          static_cast<cudaStream_t>(launch.stream)),
          "cudaMemcpyAsync");
  }

 private:
  cudaMemcpyKind kind_;
  std::size_t bytes_;
};

const KernelFor<Transfer, TransferOnGpu> registration(DeviceType::cuda);
const KernelFor<Offload, OffloadOnGpu> offload_registration(DeviceType::cuda);

}  // namespace
}  // namespace tare::cuda
