// Streams and events. A stream is a queue of work on a device. On the CPU, work runs as soon as it is queued.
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

/// An event that records the time at which the stream passed it.
class Timestamp : public Event {
 public:
  /// Returns the time since `earlier`. Both timestamps must have passed, and be on the same device.
  virtual double seconds_since(const Timestamp& earlier) const = 0;
};

class Stream {
 public:
  virtual ~Stream() = default;
  /// Returns the handle that kernels receive as Launch::stream.
  virtual void* handle() const = 0;
  /// Returns an event that passes when everything queued so far has finished.
  virtual std::unique_ptr<Event> record() = 0;
  /// Like record(), but with a time. Returns null on the CPU, where the host's clock is enough.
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
