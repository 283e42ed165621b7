#include "random/keys.h"

#include <tare/core/op.h>
#include <tare/core/runtime.h>

#include <mutex>

#include "random/philox.h"
#include "tensor/tracer.h"

namespace tare {
namespace {

// Seeds are taken from a Philox block that no tensor is long enough to reach.
constexpr std::uint64_t seed_block = ~std::uint64_t{0};

std::mutex process_mutex;
RandomStream process;

/// Returns the replica's stream, or else the process's stream. The caller must hold `process_mutex`.
RandomStream& stream() { return this_thread.replica != nullptr ? this_thread.replica->random : process; }

RandomKey draw_key() {
  if (this_thread.random_scope != nullptr) return this_thread.random_scope->next_key();
  RandomKey key = take_process_draws(1);
  if (Tracer* tracer = active_tracer()) tracer->add_draw(key);
  return key;
}

}  // namespace

std::uint64_t set_seed(std::uint64_t seed) {
  const std::lock_guard lock(process_mutex);
  return std::exchange(stream(), {seed, 0}).seed;
}

void set_process_stream(const RandomStream& stream) {
  const std::lock_guard lock(process_mutex);
  process = stream;
}

RandomKey next_random_key() {
  if (ShapesOnly::active()) return {};  // Printing a summary must not change what training draws.
  return this_thread.split != nullptr ? this_thread.split->random_key(draw_key) : draw_key();
}

RandomKey take_process_draws(std::uint64_t count) {
  const std::lock_guard lock(process_mutex);
  this_thread.draws += count;
  return {stream().seed, std::exchange(stream().draws, stream().draws + count)};
}

void return_process_draws(const RandomKey& first, std::uint64_t count) {
  const std::lock_guard lock(process_mutex);
  if (stream().seed != first.seed || stream().draws != first.stream + count) return;
  stream().draws = first.stream;
  this_thread.draws -= count;
}

DrawsUndoneOnFailure::DrawsUndoneOnFailure()
    : first_(take_process_draws(0)),
      own_before_(this_thread.draws),
      exceptions_before_(std::uncaught_exceptions()) {}

DrawsUndoneOnFailure::~DrawsUndoneOnFailure() {
  if (std::uncaught_exceptions() > exceptions_before_)
    return_process_draws(first_, this_thread.draws - own_before_);
}

std::uint64_t next_seed() {
  const Scoped<Tracer*> on_the_host(this_thread.tracer, nullptr);
  const RandomKey key = next_random_key();
  return philox64(key.seed, key.stream, seed_block);
}

std::uint64_t seed_for(std::uint64_t seed, std::string_view name) {
  for (const char c : name) seed = philox64(seed, static_cast<unsigned char>(c), seed_block - 1);
  return seed;
}

RandomScope::RandomScope(std::uint64_t seed, Tensor step)
    : seed_(seed), step_(std::move(step)), outer_(std::exchange(this_thread.random_scope, this)) {}
RandomScope::~RandomScope() { this_thread.random_scope = outer_; }

RandomKey RandomScope::next_key() { return {philox64(seed_, draws_++, seed_block), 0, step_, first_}; }

}  // namespace tare
