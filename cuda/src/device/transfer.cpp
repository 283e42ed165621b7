#include "device/gpu.h"
#include "tensor/copy.h"

namespace tare::cuda {
namespace {

class TransferOnGpu final : public Kernel {
 public:
  TransferOnGpu(const Transfer& op, const Signature& signature)
      : direction_(op.direction), bytes_(signature.inputs[0].bytes()), gpu_(Gpu::of(signature.device)) {}

  void run(const Launch& launch) const override {
    if (direction_ == Transfer::Direction::upload) {
      gpu_.staging().upload(launch.outputs[0], launch.inputs[0], bytes_);
    } else {
      check(cudaMemcpyAsync(launch.outputs[0], launch.inputs[0], bytes_, cudaMemcpyDeviceToHost,
                            gpu_.stream().get()),
            "cudaMemcpyAsync");
    }
  }

 private:
  Transfer::Direction direction_;
  std::size_t bytes_;
  Gpu& gpu_;
};

const KernelFor<Transfer, TransferOnGpu> registration(DeviceType::cuda);

}  // namespace
}  // namespace tare::cuda
