#include "random/keys.h"

#include <tare/core/op.h>
#include <tare/core/runtime.h>

#include <mutex>

#include "program/recorder.h"
#include "random/philox.h"
#include "replica/context.h"

namespace tare {
namespace {

// Seeds come from a block that no tensor is long enough to reach.
constexpr std::uint64_t seed_block = ~std::uint64_t{0};

std::mutex process_mutex;
ProcessStream process;
thread_local RandomScope* innermost = nullptr;
thread_local std::uint64_t own_draws = 0;

/// The mutex must be held.
ProcessStream& stream() { return this_replica != nullptr ? this_replica->random : process; }

}  // namespace

std::uint64_t set_seed(std::uint64_t seed) {
  Recorder::refuse("calls set_seed()");
  const std::lock_guard lock(process_mutex);
  return std::exchange(stream(), {seed, 0}).seed;
}

void set_process_stream(const ProcessStream& stream) {
  const std::lock_guard lock(process_mutex);
  process = stream;
}

RandomKey next_random_key() {
  if (ShapesOnly::active()) return {};  // Printing a summary must not change what training draws.
  // All micro-batches draw with the same keys, each for its own samples.
  return of_whole_batch([] {
    if (innermost != nullptr) return innermost->next_key();
    RandomKey key = take_process_draws(1);
    if (Recorder* recorder = Recorder::active()) key.step = recorder->note_draw(key);
    return key;
  });
}

RandomKey take_process_draws(std::uint64_t count) {
  const std::lock_guard lock(process_mutex);
  own_draws += count;
  return {stream().seed, std::exchange(stream().draws, stream().draws + count)};
}

void return_process_draws(const RandomKey& first, std::uint64_t count) {
  const std::lock_guard lock(process_mutex);
  if (stream().seed != first.seed || stream().draws != first.stream + count) return;
  stream().draws = first.stream;
  own_draws -= count;
}

DrawsUndoneOnFailure::DrawsUndoneOnFailure()
    : first_(take_process_draws(0)), own_before_(own_draws), exceptions_before_(std::uncaught_exceptions()) {}

DrawsUndoneOnFailure::~DrawsUndoneOnFailure() {
  if (std::uncaught_exceptions() > exceptions_before_) return_process_draws(first_, own_draws - own_before_);
}

std::uint64_t next_seed() {
  if (Recorder* recorder = Recorder::active())
    recorder->forbid_reuse("makes a layer, or something else with a seed");
  const RandomKey key = next_random_key();
  return philox64(key.seed, key.stream, seed_block);
}

std::uint64_t seed_for(std::uint64_t seed, std::string_view name) {
  for (const char c : name) seed = philox64(seed, static_cast<unsigned char>(c), seed_block - 1);
  return seed;
}

RandomScope::RandomScope(std::uint64_t seed, Tensor step)
    : seed_(seed), step_(std::move(step)), outer_(std::exchange(innermost, this)) {}
RandomScope::~RandomScope() { innermost = outer_; }

RandomKey RandomScope::next_key() { return {philox64(seed_, draws_++, seed_block), 0, step_, first_}; }

}  // namespace tare
