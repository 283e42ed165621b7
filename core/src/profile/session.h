// What a running Profiler has collected. Any thread may add to it.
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

/// The ranks that come with one `purpose` merge theirs, and the first of them writes to its `path`, if it has
/// one.
void write_trace(const Timeline& timeline, const std::string& path, std::string_view purpose);

class Session {
 public:
  enum class Level : bool { live, arena };

  explicit Session(std::size_t most_entries) : most_entries_(most_entries) {}

  /// Seconds since the start.
  double now() const;
  /// It also sets that GPU's clock against the host's, so it must come before any timestamp there.
  int track_of(Device gpu, std::string_view lane);

  /// On the calling thread's track.
  void add(Entry entry);
  /// Its times are read once the stream has come that far, so that the host need not wait.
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
