#pragma once

#include <cstddef>

namespace tare::simulator {

/// A stack on which a function can pause. A switch saves registers only; swapcontext() is 30 times slower.
/// Fibers last as long as the process, and one runs at a time.
class Fiber {
 public:
  /// `body` must never return.
  explicit Fiber(void (*body)());

  /// Runs the body until it pauses.
  void resume();
  static void pause();

 private:
  [[noreturn]] static void start();

  void (*body_)();
  std::byte* stack_;
  void* saved_;
};

}  // namespace tare::simulator
