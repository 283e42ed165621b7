#include "profile/session.h"

#include <unistd.h>

#include "base/fail.h"
#include "base/thread_state.h"
#include "device/backend.h"

namespace tare::profiling {

double Session::now() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

int Session::track(const std::string& key, const std::string& name) {
  const auto [place, is_new] = tracks_.try_emplace(key, static_cast<int>(tracks_.size()) + 1);
  if (is_new) timeline_.tracks.push_back(name);
  return place->second;
}

int Session::track_of(Device gpu, std::string_view lane) {
  const std::lock_guard lock(mutex_);
  if (!origins_.contains(gpu.index)) {
    // Use a new stream, because the existing ones may be waiting for another replica.
    const std::unique_ptr<Stream> idle = backend(gpu).new_stream();
    std::unique_ptr<Timestamp> origin = idle->timestamp();
    origin->synchronize();
    origins_.emplace(gpu.index, Origin{std::move(origin), now()});
  }
  const std::string name = text("{} {}", gpu, lane);
  return track(name, name);
}

void Session::keep(const Entry& entry) {
  if (entry.is_kernel) {
    const auto [place, is_new] = rows_.try_emplace(
        RowKey{entry.name, entry.layer, entry.device.type, entry.device.index, entry.is_backward});
    Profile::Row& row = place->second;
    if (is_new)
      row = {*entry.name, entry.layer != nullptr ? *entry.layer : "", entry.device, entry.is_backward};
    ++row.calls;
    row.seconds += entry.seconds;
    row.flops += entry.flops;
    row.bytes = row.bytes + Bytes(entry.bytes);
  }
  if (timeline_.entries.size() < most_entries_) {
    timeline_.entries.push_back(entry);
  } else {
    ++dropped_;
  }
}

void Session::add(Entry entry) {
  const std::string* replica = this_thread.name;
  const std::string thread = text("thread {}", gettid());
  const std::lock_guard lock(mutex_);
  entry.track = track(thread, replica != nullptr ? *replica : gettid() == getpid() ? "main thread" : thread);
  keep(entry);
}

void Session::add_queued(const Entry& entry, std::unique_ptr<Timestamp> start,
                         std::unique_ptr<Timestamp> end) {
  const std::lock_guard lock(mutex_);
  queued_.push_back({entry, std::move(start), std::move(end)});
  collect_passed();
}

void Session::collect_passed() {
  for (; !queued_.empty() && queued_.front().end->passed(); queued_.pop_front()) {
    auto& [entry, start, end] = queued_.front();
    const auto origin = origins_.find(entry.device.index);
    if (origin == origins_.end()) continue;  // The span ended after finish().
    entry.start = origin->second.on_host + start->seconds_since(*origin->second.on_device);
    entry.seconds = end->seconds_since(*start);
    keep(entry);
  }
}

void Session::note_level(Device device, Level level, std::size_t bytes) {
  const std::string* replica = this_thread.name;
  const Label name = intern(level == Level::live ? text("live on {}", device)
                            : replica != nullptr ? text("in use in the arena of {}", *replica)
                                                 : text("in use in the arena on {}", device));
  const std::lock_guard lock(mutex_);
  if (std::exchange(levels_.try_emplace(name, SIZE_MAX).first->second, bytes) != bytes)
    keep({.category = Category::memory, .name = name, .device = device, .bytes = bytes, .start = now()});
}

bool Session::let_go_of_gpus() {
  const std::lock_guard lock(mutex_);
  for (const Queued& queued : queued_) queued.end->synchronize();
  collect_passed();
  origins_.clear();
  return true;
}

Profile Session::finish() {
  let_go_of_gpus();
  const std::lock_guard lock(mutex_);
  timeline_.start = start_;
  Profile profile;
  profile.seconds = now();
  profile.dropped_events = dropped_;
  profile.timeline_ = std::make_shared<const Timeline>(std::exchange(timeline_, {}));
  for (const auto& [key, row] : rows_) profile.rows.push_back(row);
  std::ranges::stable_sort(profile.rows, std::greater(), &Profile::Row::seconds);
  return profile;
}

}  // namespace tare::profiling
