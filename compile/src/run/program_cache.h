// The compiled programs of one function or Trainer on one replica, and the arena that they share.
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

  /// Calls from several threads take turns by holding this from the trace to the run.
  std::unique_lock<std::recursive_mutex> lock() { return std::unique_lock(mutex_); }

  /// The place in a trace after which a later one like it need not go on.
  struct Skip {
    Trace::Mark mark;
    std::uint64_t variant;  ///< It stands for all else that decides what the rest does.
  };
  struct Entry {
    CompiledProgram program;
    std::optional<Shortcut> shortcut = {};
  };
  struct Rest {
    Entry* entry;
    std::vector<Binding> bindings;
  };

  /// For a trace that has come to that place: the program that has its rest, if there is one.
  std::optional<Rest> find_rest(const Trace& trace, const MemoryPolicy& policy, const Skip& skip);
  Tensors run(Trace& trace, Rest rest);

  /// Runs a whole trace, after compiling it if it is new. If memory runs out, the trace may be run again with
  /// another policy.
  Tensors run(Trace& trace, const MemoryPolicy& policy, const std::optional<Skip>& skip);

  /// The one that was used last comes first.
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
  std::atomic<std::uint64_t> gpus_used_ = 0;  // A bit for each.
  std::recursive_mutex mutex_;                // Guards the rest.
  std::list<Entry> entries_;
  Key last_missed_call_;
  int misses_ = 0;                      // In a row, of that call.
  std::deque<std::size_t> uncompiled_;  // Hashes of recent keys.
  bool has_warned_ = false;

  // Last, so that they are the first to go.
  Arena arena_;
  BeforeShutdown before_shutdown_{[this](Device gpu) { return let_go(gpu); }};
};

/// A cache for each replica.
class ProgramCaches {
 public:
  explicit ProgramCaches(const CompileOptions& options);

  /// Whether the calling thread is to run the function as it is. Within another trace, its ops join that one.
  bool runs_directly() const { return execution() == Execution::eager || current_mode() != Mode::eager; }
  Execution execution() const { return options_.execution.value_or(Execution::recorded); }
  bool traces_once() const { return options_.trace_once; }

  std::shared_ptr<ProgramCache> own();
  std::vector<RecordingInfo> describe();
  void clear();
  void release_arenas();

 private:
  CompileOptions options_;
  PerReplica<ProgramCache> caches_;
};

}  // namespace tare
