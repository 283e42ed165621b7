#include "device/stream.h"

#include "base/fail.h"
#include "base/log.h"
#include "device/check.h"

namespace tare::cuda {

CudaEvent::CudaEvent(unsigned flags) {
  check(cudaEventCreateWithFlags(&event_, flags), "cudaEventCreateWithFlags");
}
CudaEvent::~CudaEvent() { check_quietly(cudaEventDestroy(event_), "cudaEventDestroy"); }

void CudaEvent::record(cudaStream_t stream) { check(cudaEventRecord(event_, stream), "cudaEventRecord"); }

bool CudaEvent::passed() const {
  const cudaError_t result = cudaEventQuery(event_);
  if (result != cudaErrorNotReady) check(result, "cudaEventQuery");
  return result == cudaSuccess;
}

void CudaEvent::synchronize() const { check(cudaEventSynchronize(event_), "cudaEventSynchronize"); }

double CudaEvent::seconds_since(const Timestamp& earlier) const {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, static_cast<const CudaEvent&>(earlier).get(), event_),
        "cudaEventElapsedTime");
  return milliseconds / 1e3;
}

CudaStream::CudaStream(int device) : device_(device) {
  const OnDevice current(device_);
  check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
}

CudaStream::~CudaStream() { check_quietly(cudaStreamDestroy(stream_), "cudaStreamDestroy"); }

void CudaStream::destroy_when_idle(const std::function<void()>& destroy) {
  try {
    const OnDevice current(device_);
    synchronize();
    destroy();
  } catch (const DeviceError& error) {
    write_log(LogLevel::debug, error.what());
  }
}

std::unique_ptr<Event> CudaStream::record() {
  const OnDevice current(device_);
  auto event = std::make_unique<CudaEvent>();
  event->record(stream_);
  return event;
}

std::unique_ptr<Timestamp> CudaStream::timestamp() {
  const OnDevice current(device_);
  auto event = std::make_unique<CudaEvent>(cudaEventDefault);
  event->record(stream_);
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

void CudaStream::copy(Copy direction, void* to, const void* from, std::size_t bytes) {
  const OnDevice current(device_);
  const cudaMemcpyKind kind = direction == Copy::to_host ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice;
  check(cudaMemcpyAsync(to, from, bytes, kind, stream_), "cudaMemcpyAsync");
}

}  // namespace tare::cuda
