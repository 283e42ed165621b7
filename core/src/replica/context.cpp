#include "replica/context.h"

#include <numeric>

#include "program/recorder.h"
#include "runtime/thread.h"

namespace tare {
namespace {
std::atomic<std::uint64_t> next_id = 1;
}

thread_local constinit ReplicaContext* this_replica = nullptr;

ReplicaGroup::ReplicaGroup(const std::vector<Device>& devices, std::size_t bucket_bytes, Ranks& ranks)
    : devices(devices),
      ranks(ranks),
      bucket_bytes(bucket_bytes),
      first_id(next_id.fetch_add(devices.size())),
      meeting(devices),
      mirrors(devices, first_id, ranks) {}

std::vector<std::int64_t> ReplicaContext::exchange(std::string_view purpose, std::int64_t value) {
  if (answered.empty()) answered.push_back({purpose, group->meet(seat, purpose, value)});
  const Exchange done = std::move(answered.front());
  answered.pop_front();
  if (Recorder* recorder = Recorder::active()) recorder->note_exchange(done);
  return done.values;
}

bool ReplicaContext::repeat(const std::vector<Exchange>& recorded) {
  for (const auto& [purpose, values] : recorded) {
    answered.push_back({purpose, group->meet(seat, purpose, values[index])});
    if (answered.back().values != values) return false;
  }
  answered.clear();
  return true;
}

std::int64_t total_over_replicas(std::string_view purpose, std::int64_t value) {
  if (this_replica == nullptr) return value;
  const std::vector<std::int64_t> values = this_replica->exchange(purpose, value);
  return std::reduce(values.begin(), values.end());
}

OutsideReplicas::OutsideReplicas()
    : device_(thread_settings().device, this_replica != nullptr && !Rehearsal::is_for_card()
                                            ? this_replica->group->devices[0]
                                            : thread_settings().device),
      replica_(this_replica, nullptr) {}

}  // namespace tare
