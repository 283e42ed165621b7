// The cache behind compile(): finds the recording that fits a call, or makes one.
#include <tare/core/compile.h>

#include <algorithm>
#include <list>

#include "dispatch/mode.h"
#include "program/check.h"
#include "runtime/environment.h"
#include "runtime/log.h"

namespace tare {
namespace {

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
    replays.splice(replays.begin(), replays, found);
    misses = 0;
    return *found;
  }

  std::shared_ptr<Replay> record(const Context& context, std::span<const Tensor> arguments,
                                 const Body& body) {
    replays.remove_if([](const auto& replay) { return replay->interface().is_stale(); });
    auto replay = std::make_shared<Replay>(Recorder::record(context, arguments, body), arguments);
    const std::string_view single_use = replay->interface().single_use;
    if (single_use.empty()) {
      replays.push_front(replay);
      if (std::ssize(replays) > capacity) replays.pop_back();
    }
    if (++misses > (single_use.empty() ? 2 * capacity + 8 : 2) && !std::exchange(has_warned, true)) {
      write_log(LogLevel::warning,
                text("a step is being recorded anew at every call, which is slow: it {}",
                     single_use.empty() ? "meets new shapes or tensors each time; pad them to a few sizes"
                                        : single_use));
    }
    return replay;
  }

  Execution execution = Execution::recorded;
  int capacity = 0;
  Arena arena;
  std::recursive_mutex mutex;  // Guards the rest, and is held during a replay.
  std::list<std::shared_ptr<Replay>> replays;
  std::int64_t misses = 0;  // In a row.
  bool has_warned = false;
};

detail::Replayer::Replayer(const CompileOptions& options) : state_(std::make_shared<State>()) {
  if (options.max_recordings < 1)
    fail<ValueError>("compile: got max_recordings of {}, expected at least 1", options.max_recordings);
  state_->capacity = options.max_recordings;
  state_->execution = options.execution
                          ? *options.execution
                          : environment("TARE_EXECUTION", parse_execution).value_or(Execution::recorded);
}

Tensors detail::Replayer::call(std::span<const Tensor> arguments, const Body& body, int variant) const {
  State& state = *state_;
  // Inside another recording, the ops become part of that one.
  if (state.execution == Execution::eager || current_mode() != Mode::eager) return body(arguments);

  const std::lock_guard lock(state.mutex);
  const Context context = Context::current(variant);
  std::shared_ptr<Replay> replay = state.find(context, arguments);
  if (replay == nullptr) replay = state.record(context, arguments, body);

  const std::unique_ptr<Replay, void (*)(Replay*)> bound(replay.get(), [](Replay* r) { r->unbind(); });
  if (!replay->bind(arguments)) {
    if (const std::string_view reason = replay->interface().single_use; !reason.empty()) {
      fail<RecordingError>(
          "compile: the function writes memory that an argument shares with another tensor, and it {}; "
          "pass a clone(), or choose Execution::eager",
          reason);
    }
    replay->unbind();
    return body(arguments);
  }
  if (state.execution == Execution::checked && replay->interface().single_use.empty()) {
    return run_both_ways(*replay, state.arena, arguments, body);
  }
  return replay->run(state.arena);
}

std::vector<RecordingInfo> detail::Replayer::recordings() const {
  const std::lock_guard lock(state_->mutex);
  std::vector<RecordingInfo> all;
  for (const auto& replay : state_->replays) all.push_back(replay->info());
  return all;
}

void detail::Replayer::release_arena() const { state_->arena.release(); }

}  // namespace tare
