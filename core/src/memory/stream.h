// A queue of work on a device. On the CPU, work is done by the time it is queued.
#pragma once

#include <cstring>
#include <memory>

namespace tare {

/// A point in a stream.
class Event {
 public:
  virtual ~Event() = default;
  virtual bool passed() const = 0;
  virtual void synchronize() const = 0;
};

/// A point in a stream that knows when it was passed.
class Timestamp : public Event {
 public:
  /// Both must have passed, on the same device.
  virtual double seconds_since(const Timestamp& earlier) const = 0;
};

class Stream {
 public:
  virtual ~Stream() = default;
  /// What kernels receive as Launch::stream.
  virtual void* handle() const = 0;
  /// The point after everything queued so far.
  virtual std::unique_ptr<Event> record() = 0;
  /// The same with its time. Null where the host's clock serves.
  virtual std::unique_ptr<Timestamp> timestamp() { return nullptr; }
  /// Holds back later work on this stream until `event` has passed. The host does not wait.
  virtual void wait(const Event& event) = 0;
  virtual void synchronize() = 0;

  enum class Copy : bool { to_host, to_device };
  /// Queues a copy between the device and pinned host memory.
  virtual void copy(Copy /*direction*/, void* to, const void* from, std::size_t bytes) {
    std::memcpy(to, from, bytes);
  }
};

}  // namespace tare
