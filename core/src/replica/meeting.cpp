#include "replica/meeting.h"

#include <algorithm>
#include <thread>

#include "runtime/fail.h"
#include "runtime/scoped.h"
#include "runtime/thread.h"

namespace tare {

std::string replica_name(int index, Device device) { return text("replica {} ({})", index, device); }

Meeting::Meeting(const std::vector<Device>& devices) : outcome_(devices.size()) {
  for (const Device device : devices)
    seats_.push_back({replica_name(static_cast<int>(seats_.size()), device)});
}

void Meeting::require_one_purpose() {
  const auto odd =
      std::ranges::find_if(seats_, [&](const Seat& s) { return s.purpose != seats_[0].purpose; });
  if (odd == seats_.end()) return;
  is_stopped_ = true;
  changed_.notify_all();
  const Scoped<const std::string*> blameless(thread_settings().name, nullptr);
  throw ReplicaError(static_cast<int>(odd - seats_.begin()),
                     text("{} has come to {}, but {} to {}; all replicas must do the same things in the same "
                          "order, whatever their data, with one model that was made outside them",
                          odd->name, *odd->purpose, seats_[0].name, *seats_[0].purpose));
}

std::vector<std::int64_t> Meeting::meet(int replica, std::string_view purpose, std::int64_t value) {
  std::unique_lock lock(mutex_);
  if (is_stopped_) throw Stopped();
  seats_[replica].purpose = purpose;
  seats_[replica].value = value;
  if (present_++ == 0) first_arrival_ = std::chrono::steady_clock::now();

  if (present_ == seats_.size()) {
    require_one_purpose();
    std::ranges::transform(seats_, outcome_.begin(), &Seat::value);
    for (Seat& seat : seats_) seat.purpose.reset();
    present_ = 0;
    ++round_;
    changed_.notify_all();
    return outcome_;
  }

  const std::uint64_t round = round_;
  const auto is_over = [&] { return round_ != round || is_stopped_; };
  // Peers are usually microseconds behind, which is less than it takes to sleep and wake.
  constexpr int tries = 500;
  lock.unlock();
  for (int i = 0; i < tries && !is_over(); ++i) std::this_thread::yield();
  lock.lock();
  changed_.wait(lock, is_over);
  if (round_ == round) throw Stopped();
  return outcome_;  // The next round cannot end without this replica.
}

void Meeting::stop() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
  changed_.notify_all();
}

void Meeting::reopen() {
  const std::lock_guard lock(mutex_);
  for (Seat& seat : seats_) seat.purpose.reset();
  present_ = 0;
  is_stopped_ = false;
}

std::optional<Delay> Meeting::delay() const {
  const std::lock_guard lock(mutex_);
  if (present_ == 0 || is_stopped_) return std::nullopt;
  const auto is_taken = [](const Seat& seat) { return seat.purpose.has_value(); };
  return Delay{static_cast<int>(std::ranges::find_if_not(seats_, is_taken) - seats_.begin()), first_arrival_,
               std::string(*std::ranges::find_if(seats_, is_taken)->purpose)};
}

}  // namespace tare
