// Streams and events.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "simulator/runtime/submit.h"

namespace tare::simulator {

struct Stream;
struct Capture;
class Joint;

/// The point after the first `count` items of a stream. Without a stream, it has always passed.
struct Mark {
  std::shared_ptr<Stream> stream = {};
  std::size_t count = 0;

  bool passed() const;
};

/// A point in a capture: the nodes that the next one must follow.
struct CapturedMark {
  std::shared_ptr<Capture> capture = {};
  std::vector<std::size_t> after = {};
};

struct Stream {
  struct Item {
    Mark after = {};
    std::shared_ptr<const Work> work = {};
    std::shared_ptr<Joint> joint = {};
  };

  int device = 0;
  bool destroyed = false;
  bool held = false;  ///< By stall().
  std::deque<Item> queue = {};
  std::size_t done = 0;
  CapturedMark captured = {};
};

/// In order of creation, so that a seed gives one schedule.
const std::vector<std::shared_ptr<Stream>>& streams();

bool has_events(int device);

Mark end_of(const std::shared_ptr<Stream>& stream);

/// The stream of a handle, which must be alive.
const std::shared_ptr<Stream>& stream_of(cudaStream_t handle);

/// After a launch, which blocks when the queue is full.
void wait_for_room(const std::shared_ptr<Stream>& stream);

/// Runs all that is queued on a device.
void finish_device(int device);

}  // namespace tare::simulator
