#include "device/stream.h"

#include "device/check.h"

namespace tare::cuda {
namespace {

class CudaEvent final : public Event {
 public:
  CudaEvent() {
    check(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming), "cudaEventCreateWithFlags");
  }
  ~CudaEvent() override { check_quietly(cudaEventDestroy(event_), "cudaEventDestroy"); }
  CudaEvent(const CudaEvent&) = delete;
  CudaEvent& operator=(const CudaEvent&) = delete;

  cudaEvent_t get() const { return event_; }

  bool passed() const override {
    const cudaError_t result = cudaEventQuery(event_);
    if (result != cudaErrorNotReady) check(result, "cudaEventQuery");
    return result == cudaSuccess;
  }

  void synchronize() const override { check(cudaEventSynchronize(event_), "cudaEventSynchronize"); }

 private:
  cudaEvent_t event_ = nullptr;
};

}  // namespace

CudaStream::CudaStream(int device) : device_(device) {
  const OnDevice current(device_);
  check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
}

CudaStream::~CudaStream() { check_quietly(cudaStreamDestroy(stream_), "cudaStreamDestroy"); }

std::unique_ptr<Event> CudaStream::record() {
  const OnDevice current(device_);
  auto event = std::make_unique<CudaEvent>();
  check(cudaEventRecord(event->get(), stream_), "cudaEventRecord");
  return event;
}

void CudaStream::wait(const Event& event) {
  if (const auto* on_gpu = dynamic_cast<const CudaEvent*>(&event)) {
    const OnDevice current(device_);
    check(cudaStreamWaitEvent(stream_, on_gpu->get(), 0), "cudaStreamWaitEvent");
  } else {
    event.synchronize();
  }
}

void CudaStream::synchronize() { check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize"); }

}  // namespace tare::cuda
