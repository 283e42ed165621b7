// Measures where the time goes. While a Profiler is running, it times every op on all threads and devices.
//
//   Profiler profiler;
//   trainer.fit(train, {.max_steps = 20});
//   const Profile profile = profiler.stop();
//   std::cout << profile;                // by op and by layer
//   profile.write_trace("trace.json");   // for ui.perfetto.dev or chrome://tracing
#pragma once

#include <tare/core/device.h>

#include <memory>

namespace tare {

namespace profiling {
class Session;
class Span;
struct Timeline;
}  // namespace profiling

/// The timings that a Profiler collected. Print a Profile for a summary, or call write_trace() for a
/// timeline.
///
/// For a compiled step, the ops are those that remain after fusion. A fused op that spans several layers is
/// counted towards one of them.
class TARE_API Profile {
 public:
  /// The totals for one op in one layer on one device.
  struct Row {
    std::string op = {};
    std::string layer = {};  ///< The name of the layer. It is empty for ops outside a model.
    Device device = {};
    bool is_backward = false;  ///< Whether the calls were part of a backward pass.
    std::int64_t calls = 0;
    double seconds = 0;
    /// The floating-point operations of matrix products and convolutions, from Op::flops().
    double flops = 0;
    /// The total size of the calls' inputs and outputs, whether or not the op read all of them.
    Bytes bytes = {};
  };

  /// Writes a timeline in the Trace Event Format, which ui.perfetto.dev opens. It has a track for each thread
  /// and each GPU stream, showing ops, copies, collectives, input stages and ProfileScope ranges. Counters
  /// show the live memory, and how much of its arena a compiled step is using.
  ///
  /// In a multi-process job, ranks that pass the same `path` get one file with all of their timelines.
  void write_trace(const std::string& path) const;

  std::vector<Row> rows = {};       ///< The totals by op, layer and device, slowest first.
  double seconds = 0;               ///< The wall-clock time for which the profiler ran.
  std::int64_t dropped_events = 0;  ///< The number of events beyond ProfilerOptions::max_events.

 private:
  friend struct profiling::Timeline;
  friend class profiling::Session;
  std::shared_ptr<const profiling::Timeline> timeline_;
};

/// Formats a profile as two tables of time, FLOP/s and bytes: one by op and one by layer.
TARE_API std::string to_string(const Profile& profile);
TARE_API std::ostream& operator<<(std::ostream& out, const Profile& profile);

/// Options for a Profiler.
struct ProfilerOptions {
  /// The most events that the timeline keeps. Later events are left out of the timeline, but still count in
  /// Profile::rows.
  std::size_t max_events = 500'000;
};

/// Times every op from its construction until stop(). Only one Profiler can run at a time.
///
/// GPU times come from CUDA events, so the host does not wait for each op. While profiling, a GPU runs
/// compiled steps one kernel launch at a time instead of as CUDA graphs, which slows down small steps.
class TARE_API Profiler {
 public:
  /// Starts profiling. Throws a ValueError if another Profiler is running.
  explicit Profiler(const ProfilerOptions& options = {});
  ~Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  /// Waits for the timed work to finish, stops profiling and returns the results. Call it only once.
  Profile stop();
  /// Returns whether a Profiler is running.
  static bool active();

 private:
  std::shared_ptr<profiling::Session> session_;
};

/// Marks a scope on the calling thread with a name, which appears in the profiler's timeline and as an NVTX
/// range.
class TARE_API ProfileScope {
 public:
  [[nodiscard]] explicit ProfileScope(std::string_view name);
  ~ProfileScope();
  ProfileScope(const ProfileScope&) = delete;
  ProfileScope& operator=(const ProfileScope&) = delete;

 private:
  std::unique_ptr<profiling::Span> span_;
};

/// Turns the placement log on or off for all threads, and returns the previous setting. The log shows the
/// device of each op, once for each layer and set of shapes. CUDA graphs are not used while it is on. The
/// initial setting comes from `TARE_LOG_PLACEMENT`.
TARE_API bool set_placement_log(bool on);
/// Turns NVTX ranges for Nsight on or off for all threads, and returns the previous setting. The ranges mark
/// steps, input stages, ProfileScope scopes, and ops that run outside CUDA graphs. They need the CUDA back
/// end. The initial setting comes from `TARE_NVTX`.
TARE_API bool set_nvtx_ranges(bool on);

}  // namespace tare
