// Streams put their work off until the host waits for it. They then run in bursts, in random order, as far as
// their events allow, and stop as soon as the host has what it waited for.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "simulator/runtime/submit.h"

namespace tare::simulator {

struct Stream;
struct Capture;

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
  };

  int device = 0;
  bool destroyed = false;
  std::deque<Item> queue = {};
  std::size_t done = 0;
  CapturedMark captured = {};
};

/// The stream of a handle, which must be alive.
const std::shared_ptr<Stream>& stream_of(cudaStream_t handle);

/// Runs all that is queued on a device.
void finish_device(int device);

}  // namespace tare::simulator
