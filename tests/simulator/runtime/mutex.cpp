#include "simulator/runtime/mutex.h"

#include <atomic>

namespace tare::simulator {
namespace {

thread_local int depth = 0;

}  // namespace

void Mutex::lock() {
  if (depth++ == 0) mutex_.lock();
}

void Mutex::unlock() {
  if (--depth == 0) mutex_.unlock();
}

void Mutex::sleep(std::chrono::duration<double> longest) {
  std::unique_lock held(mutex_, std::adopt_lock);
  woken_.wait_for(held, longest);
  held.release();  // NOLINT(bugprone-unused-return-value): the caller's guards still own it.
}

Mutex& mutex() {
  static auto* one = new Mutex;
  return *one;
}

int thread_number() {
  static std::atomic<int> last = 0;
  thread_local const int own = ++last;
  return own;
}

}  // namespace tare::simulator
