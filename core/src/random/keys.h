// Hands out the keys that determine an op's random numbers. Each random op draws a new key from the thread's
// innermost RandomScope, or else from the process's stream, which set_seed() restarts.
#pragma once

#include <tare/core/tensor.h>

#include <cstdint>
#include <string_view>

#include "tensor/split.h"

namespace tare {

struct RandomKey {
  std::uint64_t seed = 0;
  std::uint64_t stream = 0;
  /// If defined, an int64 that the kernel adds to `stream`. It is a tensor so that a compiled step can
  /// advance it on the device.
  Tensor step = {};
  std::int64_t first = 0;  ///< The index, in the random sequence, of the op's first element.
};

/// Makes the process's stream continue from the position that a replica's stream has reached.
void set_process_stream(const RandomStream& stream);

RandomKey next_random_key();

/// Takes the next `count` keys from the process's stream, and returns the first.
RandomKey take_process_draws(std::uint64_t count);
/// Undoes take_process_draws(), unless more keys have been drawn since.
void return_process_draws(const RandomKey& first, std::uint64_t count);

/// If the scope ends with an exception, rewinds the process's stream by the keys that this thread drew inside
/// the scope.
class DrawsUndoneOnFailure {
 public:
  DrawsUndoneOnFailure();
  ~DrawsUndoneOnFailure();
  DrawsUndoneOnFailure(const DrawsUndoneOnFailure&) = delete;
  DrawsUndoneOnFailure& operator=(const DrawsUndoneOnFailure&) = delete;

 private:
  RandomKey first_;
  std::uint64_t own_before_;
  int exceptions_before_;
};

/// Draws a seed for an object that generates random numbers later, such as a layer or a shuffle.
std::uint64_t next_seed();

/// Derives a seed that is statistically independent of `seed` and of the seeds for other names.
std::uint64_t seed_for(std::uint64_t seed, std::string_view name);

/// Inside this scope, keys depend only on `seed`, `step` and the order in which they are drawn.
class RandomScope {
 public:
  explicit RandomScope(std::uint64_t seed, Tensor step = {});
  ~RandomScope();
  RandomScope(const RandomScope&) = delete;
  RandomScope& operator=(const RandomScope&) = delete;

  RandomKey next_key();
  /// Makes later draws produce a slice of a larger random tensor, starting at `element`.
  void start_at(std::int64_t element) { first_ = element; }
  bool has_drawn() const { return draws_ > 0; }

 private:
  std::uint64_t seed_;
  Tensor step_;
  std::uint64_t draws_ = 0;
  std::int64_t first_ = 0;
  RandomScope* outer_;
};

}  // namespace tare
