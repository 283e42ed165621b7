// Owning wrappers for CUDA streams and events.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include "memory/stream.h"

namespace tare::cuda {

/// An event on the current device. An event that has never been recorded counts as passed.
class CudaEvent final : public Timestamp {
 public:
  CudaEvent() : CudaEvent(cudaEventDisableTiming) {}
  explicit CudaEvent(unsigned flags);
  ~CudaEvent() override;
  CudaEvent(const CudaEvent&) = delete;
  CudaEvent& operator=(const CudaEvent&) = delete;

  cudaEvent_t get() const { return event_; }
  void record(cudaStream_t stream);
  bool passed() const override;
  void synchronize() const override;
  double seconds_since(const Timestamp& earlier) const override;

 private:
  cudaEvent_t event_ = nullptr;
};

/// A non-blocking stream. It never synchronises with CUDA's default stream, which belongs to the host
/// program.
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
  std::unique_ptr<Timestamp> timestamp() override;
  void wait(const Event& event) override;
  void synchronize() override;
  /// Waits for the queued work, and then calls `destroy` with the stream's device current, so that the call
  /// creates no context on device 0. It only logs a DeviceError, which here means that the device has failed
  /// or that the process is ending.
  void destroy_when_idle(const std::function<void()>& destroy);
  void copy(Copy direction, void* to, const void* from, std::size_t bytes) override;

 private:
  int device_;
  cudaStream_t stream_ = nullptr;
};

}  // namespace tare::cuda
