// Caches the compiled programs of one function or Trainer on one replica, with the arena that they share.
#pragma once

#include <list>
#include <mutex>

#include "device/shutdown.h"
#include "replica/per_replica.h"
#include "run/compiled_program.h"
#include "run/shortcut.h"

namespace tare {

class ProgramCache {
 public:
  explicit ProgramCache(const CompileOptions& options) : options_(options) {}

  /// A caller holds this lock from the start of tracing to the end of the run.
  std::unique_lock<std::recursive_mutex> lock() { return std::unique_lock(mutex_); }

  /// A position at which later traces may stop, if they match this trace up to there.
  struct Skip {
    Trace::Mark mark;
    std::uint64_t variant;  ///< Identifies everything besides the trace that affects the rest of the step.
  };
  struct Entry {
    CompiledProgram program;
    std::optional<Shortcut> shortcut = {};
  };
  /// A cached program that completes a partial trace, and the bindings to run it with.
  struct Rest {
    Entry* entry;
    std::vector<Binding> bindings;
  };

  /// Returns the cached program that completes a trace which has reached `skip`, if there is one.
  std::optional<Rest> find_rest(const Trace& trace, const MemoryPolicy& policy, const Skip& skip);
  Tensors run(Trace& trace, Rest rest);

  /// Runs a complete trace, compiling it first if it is new. If memory runs out, the caller may run the same
  /// trace again with another policy.
  Tensors run(Trace& trace, const MemoryPolicy& policy, const std::optional<Skip>& skip);

  /// Describes the programs, with the most recently used first.
  std::vector<RecordingInfo> describe();
  void clear();
  void release_arena() { arena_.release(); }

 private:
  void run_compiled(Entry& entry, Trace& trace, const std::vector<Binding>& bindings);
  Entry* find_or_compile(const Trace& trace, const MemoryPolicy& policy);
  bool is_worth_compiling(const Trace& trace, const MemoryPolicy& policy);
  bool let_go(Device gpu);

  CompileOptions options_;
  int replica_ = this_replica() != nullptr ? this_replica()->index : 0;
  std::atomic<std::uint64_t> gpus_used_ = 0;  // One bit for each GPU.
  std::recursive_mutex mutex_;                // Guards the members below.
  std::list<Entry> entries_;
  Key last_missed_call_;
  int misses_ = 0;                      // Consecutive cache misses with last_missed_call_.
  std::deque<std::size_t> uncompiled_;  // Hashes of recent keys that ran without compiling.
  bool has_warned_ = false;

  // Declared last, so that they are destroyed first.
  Arena arena_;
  BeforeShutdown before_shutdown_{[this](Device gpu) { return let_go(gpu); }};
};

/// Holds one ProgramCache for each replica.
class ProgramCaches {
 public:
  explicit ProgramCaches(const CompileOptions& options);

  /// Returns whether to call the function without starting a trace. Inside another trace, the function's ops
  /// are added to that trace.
  bool runs_directly() const { return execution() == Execution::eager || current_mode() != Mode::eager; }
  Execution execution() const { return options_.execution.value_or(Execution::recorded); }
  bool traces_once() const { return options_.trace_once; }

  /// Returns the calling replica's cache.
  std::shared_ptr<ProgramCache> own();
  std::vector<RecordingInfo> describe();
  void clear();
  void release_arenas();

 private:
  CompileOptions options_;
  PerReplica<ProgramCache> caches_;
};

}  // namespace tare
