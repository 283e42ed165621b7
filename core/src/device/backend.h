// What a device provides, besides kernels. There is one Backend per device, opened on first use.
#pragma once

#include <tare/core/device.h>
#include <tare/core/op.h>

#include <functional>
#include <string>
#include <vector>

#include "memory/allocator.h"
#include "memory/stream.h"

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
  virtual std::optional<DeviceHealth> health() { return std::nullopt; }
  virtual bool has_tf32() const { return false; }
  virtual Allocator& allocator() = 0;
  /// All threads queue their ops here, so a tensor can pass between threads without further ordering.
  virtual Stream& stream() = 0;
  /// Another stream, for work that overlaps with the main one. See Note [Stream order].
  virtual std::unique_ptr<Stream> new_stream() = 0;

  /// Runs `kernel` with this device current, after filling in the stream and the status word.
  virtual void run(const Kernel& kernel, Launch launch) = 0;
  /// What `queue` queues on the stream that it is given, without running it. Null if the device has no
  /// graphs.
  virtual std::unique_ptr<Graph> capture(
      const std::function<void(void* stream, StatusWord* word)>& queue) = 0;
  /// Waits for the stream, then throws what this thread's status word holds and clears it.
  virtual void synchronize() = 0;
  /// Waits for the work of other libraries too. The status word stays as it is.
  virtual void wait_for_all_streams() {}
  /// Host memory that it copies to and from without the host's help. Null if there is none to be had.
  virtual std::shared_ptr<std::byte> pinned_memory(std::size_t bytes) = 0;
};

TARE_BACK_END_API Backend& backend(Device device);

/// On a replica that has a GPU, any GPU means its own.
inline Device local_device(Device device) {
  const bool is_gpu_replica = this_thread.replica != nullptr && !default_device().is_cpu();
  return is_gpu_replica && !device.is_cpu() ? default_device() : device;
}
/// Throws as backend() would, but opens nothing.
void require_present(Device device);
bool is_open(Device device);
/// Takes a GPU's out of use, for the caller to destroy.
std::unique_ptr<Backend> take_backend(Device gpu);

/// Those that have been opened, the CPU first.
std::vector<Backend*> open_backends();

Backend& cpu_backend();
/// Host memory for data sets, which no cap counts.
Allocator& data_allocator();

/// The site in a status word is an address, which leaves its two highest bytes for these. The first is 1 for
/// any fault, so that one collective spreads it to all replicas. The second marks a collective that was
/// aborted.
inline constexpr std::size_t status_fault_byte = 7;
inline constexpr std::size_t status_abort_byte = 6;

/// A status word names its site by the address of a description, which the host alone follows.
unsigned long long site_of(const Op& op, Label layer);
/// Ends the work of a replica because another has failed. It is no Error, so that it passes their handlers.
struct Stopped : std::exception {
  const char* what() const noexcept override { return "another replica has failed"; }
};

/// The exception for a status word that is set.
[[noreturn]] TARE_BACK_END_API void throw_status(const StatusWord& status);

class Communicator;
class ReplicaGroup;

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
  /// Destroys it, and then the GPU's context.
  virtual void close(std::unique_ptr<Backend> gpu) = 0;
  virtual std::unique_ptr<Communicator> communicator(ReplicaGroup& group) = 0;
  /// Of the driver and of each library, as loaded. It works without a usable GPU.
  virtual std::vector<Version> versions() = 0;
  /// NVTX ranges of the calling thread. They nest.
  virtual void begin_range(const char* name) = 0;
  virtual void end_range() = 0;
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
