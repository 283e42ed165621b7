// Which random numbers an op draws. Each draw takes a key of its own, from the innermost RandomScope on the
// thread or else from the process's stream, which set_seed() restarts.
#pragma once

#include <tare/core/tensor.h>

#include <cstdint>
#include <string_view>

#include "tensor/split.h"

namespace tare {

struct RandomKey {
  std::uint64_t seed = 0;
  std::uint64_t stream = 0;
  /// If defined, an int64 that the kernel adds to `stream`. It is a tensor, so that it can change on the
  /// device.
  Tensor step = {};
  std::int64_t first = 0;  ///< The number of the first element that it draws for.
};

/// Makes the process's stream go on from where a replica's has come to.
void set_process_stream(const RandomStream& stream);

RandomKey next_random_key();

/// The first of the next `count` keys of the process's stream.
RandomKey take_process_draws(std::uint64_t count);
/// Undoes that, unless something else has drawn since.
void return_process_draws(const RandomKey& first, std::uint64_t count);

/// If an exception ends its scope, it returns what this thread has drawn from the process's stream in it.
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

/// A seed for something that will draw later, such as a layer or a shuffle.
std::uint64_t next_seed();

/// A seed that is independent of `seed` and of the seeds for other names.
std::uint64_t seed_for(std::uint64_t seed, std::string_view name);

/// Draws in this scope depend only on `seed`, `step` and their order.
class RandomScope {
 public:
  explicit RandomScope(std::uint64_t seed, Tensor step = {});
  ~RandomScope();
  RandomScope(const RandomScope&) = delete;
  RandomScope& operator=(const RandomScope&) = delete;

  RandomKey next_key();
  /// Each draw is then for a stretch of a larger tensor, from this element on.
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
