#include "communication/rendezvous.h"

#include <algorithm>
#include <ranges>

#include "base/fail.h"
#include "base/scoped.h"
#include "base/thread_state.h"

namespace tare {

std::string replica_name(int index, Device device) { return text("replica {} ({})", index, device); }

Rendezvous::Rendezvous(const std::vector<Device>& devices) {
  for (const Device device : devices)
    participants_.push_back({replica_name(static_cast<int>(participants_.size()), device)});
}

std::vector<std::int64_t> Rendezvous::outcome_of_round() {
  const auto odd = std::ranges::find_if(
      participants_, [&](const Participant& s) { return s.purpose != participants_[0].purpose; });
  if (odd == participants_.end()) {
    const auto values = participants_ | std::views::transform(&Participant::value);
    return {values.begin(), values.end()};
  }
  const auto tracing = std::ranges::count(participants_, true, &Participant::is_tracing);
  if (tracing > 0 && tracing < std::ssize(participants_)) return {};
  is_stopped_ = true;
  changed_.notify_all();
  const Scoped<const std::string*> blameless(this_thread.name, nullptr);
  throw ReplicaError(static_cast<int>(odd - participants_.begin()),
                     text("{} has come to {}, but {} to {}; all replicas must do the same things in the same "
                          "order, whatever their data, with one model that was made outside them",
                          odd->name, *odd->purpose, participants_[0].name, *participants_[0].purpose));
}

std::vector<std::int64_t> Rendezvous::meet(int replica, std::string_view purpose, std::int64_t value,
                                           bool is_tracing) {
  while (true) {
    std::vector<std::int64_t> values = attend(replica, purpose, value, is_tracing);
    if (!values.empty() || is_tracing) return values;
  }
}

std::vector<std::int64_t> Rendezvous::attend(int replica, std::string_view purpose, std::int64_t value,
                                             bool is_tracing) {
  std::unique_lock lock(mutex_);
  if (is_stopped_) throw Stopped();
  participants_[replica].purpose = purpose;
  participants_[replica].value = value;
  participants_[replica].is_tracing = is_tracing;
  if (present_++ == 0) first_arrival_ = std::chrono::steady_clock::now();

  if (present_ == participants_.size()) {
    outcome_ = outcome_of_round();
    for (Participant& participant : participants_) participant.purpose.reset();
    present_ = 0;
    ++round_;
    changed_.notify_all();
    return outcome_;
  }

  const std::uint64_t round = round_;
  const auto is_over = [&] { return round_ != round || is_stopped_; };
  lock.unlock();
  wait_awake(is_over);
  lock.lock();
  changed_.wait(lock, is_over);
  if (round_ == round) throw Stopped();
  return outcome_;  // This is still valid, as the next round cannot end without this replica.
}

void Rendezvous::stop() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
  changed_.notify_all();
}

void Rendezvous::reopen() {
  const std::lock_guard lock(mutex_);
  for (Participant& participant : participants_) participant.purpose.reset();
  present_ = 0;
  is_stopped_ = false;
}

std::optional<Delay> Rendezvous::delay() const {
  const std::lock_guard lock(mutex_);
  if (present_ == 0 || is_stopped_) return std::nullopt;
  const auto is_taken = [](const Participant& participant) { return participant.purpose.has_value(); };
  return Delay{static_cast<int>(std::ranges::find_if_not(participants_, is_taken) - participants_.begin()),
               first_arrival_, std::string(*std::ranges::find_if(participants_, is_taken)->purpose)};
}

}  // namespace tare
