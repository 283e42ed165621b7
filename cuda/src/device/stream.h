#pragma once

#include <cuda_runtime_api.h>

#include "runtime/stream.h"

namespace tare::cuda {

/// It never synchronises with CUDA's default stream, which belongs to the host program.
class CudaStream final : public Stream {
 public:
  explicit CudaStream(int device);
  ~CudaStream() override;
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;

  cudaStream_t get() const { return stream_; }
  int device() const { return device_; }

  void* handle() const override { return stream_; }
  std::unique_ptr<Event> record() override;
  void wait(const Event& event) override;
  void synchronize() override;

 private:
  int device_;
  cudaStream_t stream_ = nullptr;
};

}  // namespace tare::cuda
