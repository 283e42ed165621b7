// Where the time goes. While a Profiler exists it times every op, on all threads and devices.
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

class TARE_API Profile {
 public:
  /// The calls of one op in one layer, on one device.
  struct Row {
    std::string op = {};
    std::string layer = {};  ///< Empty outside a model.
    Device device = {};
    bool is_backward = false;
    std::int64_t calls = 0;
    double seconds = 0;
    double flops = 0;  ///< As Op::flops() counts them.
    Bytes bytes = {};  ///< Of the tensors that they were given and that they wrote.
  };

  /// In the Trace Event Format: ops, copies, collectives, input stages, scopes and memory. Ranks that give
  /// one path get one file, with the timelines of all.
  void write_trace(const std::string& path) const;

  std::vector<Row> rows = {};  ///< The slowest first.
  double seconds = 0;          ///< From start to stop.
  std::int64_t dropped_events = 0;

 private:
  friend struct profiling::Timeline;
  friend class profiling::Session;
  std::shared_ptr<const profiling::Timeline> timeline_;
};

/// A table by op, and one by layer.
TARE_API std::string to_string(const Profile& profile);
TARE_API std::ostream& operator<<(std::ostream& out, const Profile& profile);

struct ProfilerOptions {
  std::size_t max_events = 500'000;  ///< Later ones are left out of the trace, but not out of the rows.
};

/// There is one at a time. Meanwhile a GPU runs compiled steps launch by launch, not as graphs.
class TARE_API Profiler {
 public:
  explicit Profiler(const ProfilerOptions& options = {});
  ~Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  /// Waits for the work that it is timing.
  Profile stop();
  static bool active();

 private:
  std::shared_ptr<profiling::Session> session_;
};

/// Names a stretch of the calling thread's time in the trace, and as an NVTX range.
class TARE_API ProfileScope {
 public:
  [[nodiscard]] explicit ProfileScope(std::string_view name);
  ~ProfileScope();
  ProfileScope(const ProfileScope&) = delete;
  ProfileScope& operator=(const ProfileScope&) = delete;

 private:
  std::unique_ptr<profiling::Span> span_;
};

// These two apply to all threads, and return the previous setting.

/// Logs the device of each op, once for each layer and set of shapes. It starts as TARE_LOG_PLACEMENT says.
TARE_API bool set_placement_log(bool on);
/// Marks steps, ops and input stages for Nsight, where there is a GPU. It starts as TARE_NVTX says.
TARE_API bool set_nvtx_ranges(bool on);

}  // namespace tare
