// What a device provides, besides kernels. There is one Backend per device, opened on first use.
#pragma once

#include <tare/core/device.h>
#include <tare/core/op.h>

#include <functional>
#include <string>
#include <vector>

#include "memory/allocator.h"
#include "runtime/stream.h"

namespace tare {

inline constexpr int most_gpus = 64;

/// Kernel launches that a device can repeat as one.
class Graph {
 public:
  virtual ~Graph() = default;
  /// Queues them. False, with nothing queued, if they report to the status word of another thread.
  virtual bool launch() = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual DeviceInfo info() = 0;
  virtual Allocator& allocator() = 0;
  /// All threads queue their ops here, so a tensor can pass between threads without further ordering.
  virtual Stream& stream() = 0;
  /// Another stream, for work that overlaps with the main one. See Note [Stream order].
  virtual std::unique_ptr<Stream> new_stream() = 0;

  /// Runs `kernel` with this device current, after filling in the stream and the status word.
  virtual void run(const Kernel& kernel, Launch launch) = 0;
  /// What `queue` queues on the stream that it is given, without running it. Null if the device has no
  /// graphs.
  virtual std::unique_ptr<Graph> capture(const std::function<void(void* stream, Status* word)>& queue) = 0;
  /// Waits for the stream, then throws what this thread's status word holds and clears it.
  virtual void synchronize() = 0;
};

Backend& backend(Device device);

/// Those that have been opened, the CPU first.
std::vector<Backend*> open_backends();

Backend& cpu_backend();
/// Host memory for data sets, which no cap counts.
Allocator& data_allocator();

/// The exception for a status word that is set.
[[noreturn]] void throw_status(const Status& status);

struct Version {
  std::string of, number;
};

/// What the CUDA back end, a separate library, exports through `tare_gpu_driver`.
class GpuDriver {
 public:
  virtual ~GpuDriver() = default;
  /// Throws DeviceError with the reason, and what to do, if the driver is unusable.
  virtual int device_count() = 0;
  virtual std::unique_ptr<Backend> open(int index) = 0;
  /// Of the driver and of each library, as loaded. It works without a usable GPU.
  virtual std::vector<Version> versions() = 0;
};

struct Gpus {
  GpuDriver* driver = nullptr;
  int count = 0;
  std::string why_none = {};
  /// The machine seems to have a GPU. If there are none all the same, the user must be told.
  bool expected = false;
};

/// Loads the CUDA back end on first use, if the machine has NVIDIA's driver.
const Gpus& gpus();

}  // namespace tare
