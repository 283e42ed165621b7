// Work on a stream that needs work on other devices, as a collective does.
#pragma once

#include <memory>
#include <string>

namespace tare::simulator {

class Joint {
 public:
  virtual ~Joint() = default;

  /// For when its own stream has reached it.
  virtual bool can_run() const = 0;
  virtual void run() = 0;

  /// Whether it no longer needs any host thread to launch something.
  virtual bool is_wholly_launched() const = 0;
  /// What it is and what it waits for, for messages.
  virtual std::string describe() const = 0;
};

void note_launch_by_this_thread(const std::shared_ptr<const Joint>& joint);

/// For calls that may wait for other devices while they keep other threads from launching.
void require_whole_launches(const char* call);

}  // namespace tare::simulator
