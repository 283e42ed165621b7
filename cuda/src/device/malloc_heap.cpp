#include "base/fail.h"
#include "device/check.h"
#include "device/heaps.h"

namespace tare::cuda {
namespace {

class MallocHeap final : public Heap {
 public:
  explicit MallocHeap(CudaStream& main) : main_(main) {}

  std::byte* take(std::size_t bytes, std::size_t cap) override {
    if (reserved_ + round_up(bytes) > cap) return nullptr;
    const OnDevice current(main_.device());
    void* block = nullptr;
    const cudaError_t result = cudaMalloc(&block, bytes);
    if (result == cudaErrorMemoryAllocation) {
      (void)cudaGetLastError();  // Clears the error.
      return nullptr;
    }
    check(result, "cudaMalloc");
    reserved_ += round_up(bytes);
    return static_cast<std::byte*>(block);
  }

  void give_back(std::byte* block, std::size_t bytes) noexcept override {
    main_.destroy_when_idle([&] { check(cudaFree(block), "cudaFree"); });
    reserved_ -= round_up(bytes);
  }

  void trim(std::size_t /*target*/) override {}
  std::size_t reserved() const override { return reserved_; }
  std::size_t occupied() const override { return reserved_; }

 private:
  CudaStream& main_;
  std::size_t reserved_ = 0;
};

}  // namespace

std::unique_ptr<Heap> malloc_heap(CudaStream& main) { return std::make_unique<MallocHeap>(main); }

}  // namespace tare::cuda
