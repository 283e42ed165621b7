// One mutex guards the whole simulator, and work runs under it too.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

namespace tare::simulator {

/// Recursive. Unlike std::recursive_mutex, it can be given up entirely from inside nested calls.
class Mutex {
 public:
  void lock();
  void unlock();

  /// Lets other threads in, until wake_all() or for at most this long. The caller holds the mutex.
  void sleep(std::chrono::duration<double> longest);
  void wake_all() { woken_.notify_all(); }

 private:
  std::mutex mutex_;
  std::condition_variable woken_;
};

Mutex& mutex();

/// Of the calling thread. Not 0 and, unlike a std::thread::id, never reused.
int thread_number();

}  // namespace tare::simulator
