// The cache behind compile(): finds the recording that fits a call, or makes one.
#include <tare/core/compile.h>

#include <algorithm>
#include <list>

#include "dispatch/mode.h"
#include "dispatch/write_log.h"
#include "program/check.h"
#include "replica/per_replica.h"
#include "runtime/environment.h"
#include "runtime/log.h"
#include "runtime/shutdown.h"

namespace tare {
namespace {

/// Of the host's heap, for the recordings of one function. An unrolled loop makes long ones, and one for each
/// length.
constexpr Bytes most_heap = 64_MiB;
/// A Trainer needs these, for full and short batches of training and validation, however large its model.
constexpr int least_recordings = 4;

/// Roughly: the allowances are for ops, kernels and the tables of a replay.
Bytes heap_bytes(const Program& program) {
  std::size_t bytes = program.buffers.size() * (sizeof(Buffer) + 64);
  for (const Instruction& instruction : program.instructions)
    bytes +=
        sizeof(Instruction) + 768 + (instruction.inputs.size() + instruction.outputs.size()) * sizeof(View);
  return Bytes(bytes);
}

Execution parse_execution(const std::string& value) {
  const std::string name = lower_case(value);
  if (name == "eager") return Execution::eager;
  if (name == "recorded") return Execution::recorded;
  if (name == "checked") return Execution::checked;
  fail<ValueError>("got '{}', expected eager, recorded or checked", value);
}

}  // namespace

struct detail::Replayer::State {
  /// Moves it to the front.
  std::shared_ptr<Replay> find(const Context& context, std::span<const Tensor> arguments) {
    const auto found = std::ranges::find_if(replays, [&](const auto& replay) {
      return replay->interface().accepts(replay->program(), context, arguments);
    });
    if (found == replays.end()) return nullptr;
    if (this_replica != nullptr && !this_replica->repeat((*found)->interface().exchanges)) {
      replays.erase(found);
      return nullptr;
    }
    replays.splice(replays.begin(), replays, found);
    misses = 0;
    return *found;
  }

  bool drop_stale() {
    const std::unique_lock lock(mutex, std::try_to_lock);
    return lock && replays.remove_if([](const auto& replay) { return replay->interface().is_stale(); }) > 0;
  }

  bool let_go(Device gpu) {
    if ((gpus_used >> gpu.index & 1U) == 0) return true;
    const std::unique_lock lock(mutex, std::try_to_lock);
    if (!lock) return false;
    replays.remove_if([&](const auto& replay) {
      return std::ranges::count(replay->program().buffers, gpu, &Buffer::device) > 0;
    });
    return true;
  }

  Tensors record_and_run(const Context& context, std::span<const Tensor> arguments, const Body& body) {
    drop_stale();
    Recording recording = Recorder::record(context, arguments, body);
    const std::vector<Kept> kept = std::move(recording.kept);
    const Program as_recorded = kept.empty() ? Program() : recording.program;
    try {
      give_memory(recording.program, kept);
      const auto replay = std::make_shared<Replay>(std::move(recording), arguments);
      remember(replay);
      return run(*replay, arguments, body);
    } catch (...) {
      salvage(as_recorded, kept);
      throw;
    }
  }

  Tensors run(Replay& replay, std::span<const Tensor> arguments, const Body& body) {
    const std::string_view single_use = replay.interface().single_use;
    const std::unique_ptr<Replay, void (*)(Replay*)> bound(&replay, [](Replay* r) { r->unbind(); });
    if (replay.bind(arguments)) {
      const bool checks = execution == Execution::checked && single_use.empty();
      return checks ? run_both_ways(replay, arena, arguments, body) : replay.run(arena);
    }
    if (!single_use.empty()) {
      fail<RecordingError>(
          "compile: the function writes memory that an argument shares with another tensor, and it {}; "
          "pass a clone(), or choose Execution::eager",
          single_use);
    }
    replay.unbind();
    return body(arguments);
  }

  void remember(const std::shared_ptr<Replay>& replay) {
    const std::string_view single_use = replay->interface().single_use;
    for (const Buffer& buffer : replay->program().buffers) {
      if (!buffer.device.is_cpu()) gpus_used |= std::uint64_t{1} << buffer.device.index;
    }
    if (single_use.empty()) {
      replays.push_front(replay);
      Bytes heap;
      replays.remove_if([&, count = 0](const auto& each) mutable {
        heap = heap + heap_bytes(each->program());
        ++count;
        return count > capacity || (count > least_recordings && heap > most_heap);
      });
    }
    if (++misses > (single_use.empty() ? 2 * capacity + 8 : 2) && !std::exchange(has_warned, true)) {
      write_log(LogLevel::warning,
                text("a step is being recorded anew at every call, which is slow: it {}",
                     single_use.empty() ? "meets new shapes or tensors each time; pad them to a few sizes"
                                        : single_use));
    }
  }

  Execution execution = Execution::recorded;
  int capacity = 0;
  int replica = this_replica != nullptr ? this_replica->index : 0;
  std::atomic<std::uint64_t> gpus_used = 0;  // A bit for each.
  std::recursive_mutex mutex;                // Guards the rest, and is held during a replay.
  std::list<std::shared_ptr<Replay>> replays;
  std::int64_t misses = 0;  // In a row.
  bool has_warned = false;
  // Last, so that they are the first to go.
  Arena arena{[this] { return drop_stale(); }};
  BeforeShutdown before_shutdown{[this](Device gpu) { return let_go(gpu); }};
};

struct detail::Replayer::States {
  std::shared_ptr<State> own() {
    return each.own([&] {
      auto state = std::make_shared<State>();
      state->execution = execution;
      state->capacity = capacity;
      return state;
    });
  }

  Execution execution = Execution::recorded;
  int capacity = 0;
  PerReplica<State> each;
};

detail::Replayer::Replayer(const CompileOptions& options) : states_(std::make_shared<States>()) {
  if (options.max_recordings < 1)
    fail<ValueError>("compile: got max_recordings of {}, expected at least 1", options.max_recordings);
  states_->capacity = options.max_recordings;
  states_->execution = options.execution
                           ? *options.execution
                           : environment("TARE_EXECUTION", parse_execution).value_or(Execution::recorded);
}

Tensors detail::Replayer::call(std::span<const Tensor> arguments, const Body& body, int variant) const {
  // Inside another compiled function, the ops become part of that one.
  const bool is_nested = current_mode() != Mode::eager || WriteLog::active() != nullptr;
  if (states_->execution == Execution::eager || is_nested) return body(arguments);

  const std::shared_ptr<State> state = states_->own();
  const std::lock_guard lock(state->mutex);
  const Context context = Context::current(variant);
  const std::shared_ptr<Replay> replay = state->find(context, arguments);
  return replay != nullptr ? state->run(*replay, arguments, body)
                           : state->record_and_run(context, arguments, body);
}

std::vector<RecordingInfo> detail::Replayer::recordings() const {
  std::vector<RecordingInfo> all;
  for (const std::shared_ptr<State>& state : states_->each.all()) {
    const std::lock_guard lock(state->mutex);
    for (const auto& replay : state->replays) all.emplace_back(replay->info()).replica = state->replica;
  }
  return all;
}

Execution detail::Replayer::execution() const { return states_->execution; }

void detail::Replayer::release() const {
  for (const std::shared_ptr<State>& state : states_->each.all()) {
    const std::lock_guard lock(state->mutex);
    state->replays.clear();
    state->misses = 0;
    state->arena.release();
  }
}

void detail::Replayer::release_arena() const {
  for (const std::shared_ptr<State>& state : states_->each.all()) state->arena.release();
}

}  // namespace tare
