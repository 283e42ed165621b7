// The data that a running Profiler has collected. Any thread may add to it.
#pragma once

#include <tare/core/profiler.h>

#include <chrono>
#include <deque>
#include <mutex>

#include "device/shutdown.h"
#include "profile/watch.h"

namespace tare::profiling {

struct Timeline {
  static const Timeline& of(const Profile& profile) { return *profile.timeline_; }

  std::vector<std::string> tracks;  ///< Threads and streams. Entry::track counts them from 1.
  std::vector<Entry> entries;
  std::chrono::steady_clock::time_point start = {};
};

/// Writes a trace file. Ranks that call this with the same `purpose` merge their timelines, and the lowest of
/// those ranks writes the result to its `path`.
void write_trace(const Timeline& timeline, const std::string& path, std::string_view purpose);

class Session {
 public:
  enum class Level : bool { live, arena };

  explicit Session(std::size_t most_entries) : most_entries_(most_entries) {}

  /// Returns the seconds since the session started.
  double now() const;
  /// Returns the track for a GPU's stream. The first call also aligns the GPU's clock with the host's, so it
  /// must precede any timestamp on that GPU.
  int track_of(Device gpu, std::string_view lane);

  /// Adds an entry to the calling thread's track.
  void add(Entry entry);
  /// Adds an entry for GPU work. Its times are read later, once the stream has passed `end`, so the host does
  /// not wait.
  void add_queued(const Entry& entry, std::unique_ptr<Timestamp> start, std::unique_ptr<Timestamp> end);
  void note_level(Device device, Level level, std::size_t bytes);

  Profile finish();

 private:
  struct Origin {
    std::unique_ptr<Timestamp> on_device;
    double on_host;
  };
  struct Queued {
    Entry entry;
    std::unique_ptr<Timestamp> start, end;
  };
  using RowKey = std::tuple<Label, Label, DeviceType, int, bool>;

  // These expect the mutex to be held.
  int track(const std::string& key, const std::string& name);
  void keep(const Entry& entry);
  void collect_passed();

  bool let_go_of_gpus();

  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  const std::size_t most_entries_;
  std::mutex mutex_;  // Guards the rest.
  Timeline timeline_;
  std::int64_t dropped_ = 0;
  std::map<std::string, int> tracks_;
  std::map<RowKey, Profile::Row> rows_;
  std::map<Label, std::size_t> levels_;
  std::map<int, Origin> origins_;
  std::deque<Queued> queued_;
  BeforeShutdown before_shutdown_{[this](Device /*gpu*/) { return let_go_of_gpus(); }};
};

}  // namespace tare::profiling
