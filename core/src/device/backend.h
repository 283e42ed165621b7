// The interface to a device, apart from its kernels. Each device has one Backend, which is opened on first
// use.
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

/// A recorded sequence of kernel launches that a device can replay as one, such as a CUDA graph.
class Graph {
 public:
  virtual ~Graph() = default;
  /// Queues the launches. If they were recorded with another thread's status word, queues nothing and returns
  /// false.
  virtual bool launch() = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual DeviceInfo info() = 0;
  virtual std::optional<DeviceHealth> health() { return std::nullopt; }
  virtual bool has_tf32() const { return false; }
  virtual Allocator& allocator() = 0;
  /// Returns the main stream. All threads queue their ops on it, so tensors can pass between threads without
  /// extra synchronisation.
  virtual Stream& stream() = 0;
  /// Creates a stream for work that overlaps the main stream. See Note [Stream order].
  virtual std::unique_ptr<Stream> new_stream() = 0;

  /// Runs `kernel` with this device current, after filling in the stream and the status word.
  virtual void run(const Kernel& kernel, Launch launch) = 0;
  /// Records, without running them, the launches that `queue` makes on the stream that it is given. Returns
  /// null if the device has no graphs.
  virtual std::unique_ptr<Graph> capture(
      const std::function<void(void* stream, StatusWord* word)>& queue) = 0;
  /// Waits for the main stream. If this thread's status word holds an error, clears the word and throws the
  /// error.
  virtual void synchronize() = 0;
  /// Waits for all work on the device, including that of other libraries. It does not check the status word.
  virtual void wait_for_all_streams() {}
  /// Allocates pinned host memory, which the device can copy asynchronously. Returns null if none is
  /// available.
  virtual std::shared_ptr<std::byte> pinned_memory(std::size_t bytes) = 0;
};

TARE_BACK_END_API Backend& backend(Device device);

/// Returns the device to use in place of `device`. On a GPU replica, every GPU maps to the replica's own GPU.
inline Device local_device(Device device) {
  const bool is_gpu_replica = this_thread.replica != nullptr && !default_device().is_cpu();
  return is_gpu_replica && !device.is_cpu() ? default_device() : device;
}
/// Throws a DeviceError if the device does not exist. Unlike backend(), it does not open the device.
void require_present(Device device);
bool is_open(Device device);
/// Unregisters a GPU's backend and returns it, for the caller to destroy.
std::unique_ptr<Backend> take_backend(Device gpu);

/// Returns the backends that are open, the CPU's first.
std::vector<Backend*> open_backends();

Backend& cpu_backend();
/// Returns the allocator for the host memory of data sets, which no cap counts.
Allocator& data_allocator();

/// StatusWord::site holds an address, so its two highest bytes are free for flags. The fault byte is 1 for
/// any error, which lets one collective spread the error to all replicas. The abort byte marks a collective
/// that was aborted.
inline constexpr std::size_t status_fault_byte = 7;
inline constexpr std::size_t status_abort_byte = 6;

/// Returns the StatusWord::site for an op in a layer: the address of a description that only the host reads.
/// Returns 0 if the op reports no errors.
unsigned long long site_of(const Op& op, Label layer);
/// Thrown to unwind a replica because another replica has failed. It is not an Error, so that handlers for
/// Error do not catch it.
struct Stopped : std::exception {
  const char* what() const noexcept override { return "another replica has failed"; }
};

/// Throws the exception that a non-zero status word describes.
[[noreturn]] TARE_BACK_END_API void throw_status(const StatusWord& status);

class Communicator;
class ReplicaGroup;

struct Version {
  std::string of, number;
};

/// The interface that the CUDA back end, a separate library, exports through `tare_gpu_driver`.
class GpuDriver {
 public:
  virtual ~GpuDriver() = default;
  /// Returns the number of GPUs. If the driver is unusable, throws a DeviceError with the reason and a
  /// remedy.
  virtual int device_count() = 0;
  virtual std::unique_ptr<Backend> open(int index) = 0;
  /// Destroys the backend, and then the GPU's context.
  virtual void close(std::unique_ptr<Backend> gpu) = 0;
  virtual std::unique_ptr<Communicator> communicator(ReplicaGroup& group) = 0;
  /// Returns the versions of the driver and of each loaded library. It works without a usable GPU.
  virtual std::vector<Version> versions() = 0;
  /// Begin and end an NVTX range on the calling thread. Ranges nest.
  virtual void begin_range(const char* name) = 0;
  virtual void end_range() = 0;
};

struct Gpus {
  GpuDriver* driver = nullptr;
  int count = 0;
  std::string why_none = {};
  /// The machine appears to have a GPU, so the user should be warned if `count` is 0.
  bool expected = false;
};

/// Loads the CUDA back end on first use, if the machine has NVIDIA's driver.
const Gpus& gpus();

}  // namespace tare
