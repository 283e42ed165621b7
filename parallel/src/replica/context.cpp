#include "replica/context.h"

#include <numeric>

#include "base/thread_state.h"
#include "tensor/impl.h"
#include "tensor/tracer.h"

namespace tare {
namespace {
std::atomic<std::uint64_t> next_id = 1;
}

ReplicaGroup::ReplicaGroup(const std::vector<Device>& devices, Ranks& ranks)
    : devices(devices), ranks(ranks), first_id(next_id.fetch_add(devices.size())), rendezvous(devices) {}

ReplicaContext::ReplicaContext(std::shared_ptr<ReplicaGroup> group, int local_rank)
    : group(std::move(group)), local_rank(local_rank), index(this->group->index_of(local_rank)) {
  id = this->group->first_id + local_rank;
}

OnReplica::OnReplica(ReplicaContext& replica)
    : name_(replica_name(replica.index, replica.device())),
      is_replica_(this_thread.replica, &replica),
      has_device_(this_thread.device, replica.device()) {}

std::vector<std::int64_t> ReplicaContext::exchange(std::string_view purpose, std::int64_t value) {
  // Every replica traces the whole batch identically and runs none of its ops, so all values are equal.
  if (const Split* split = Split::active(); split != nullptr && split->has_whole_batch)
    return std::vector<std::int64_t>(count(), value);
  while (answered.empty()) {
    std::vector<std::int64_t> values = group->meet(local_rank, purpose, value, active_tracer() != nullptr);
    if (values.empty())
      stop_tracing("reads a value on another replica");
    else
      answered.push_back({purpose, std::move(values)});
  }
  const Exchange done = std::move(answered.front());
  answered.pop_front();
  if (log != nullptr) log->push_back(done);
  return done.values;
}

bool ReplicaContext::repeat(const std::vector<Exchange>& earlier) {
  for (const auto& [purpose, values] : earlier) {
    std::vector<std::int64_t> now = group->meet(local_rank, purpose, values[index], true);
    if (now.empty()) return false;
    answered.push_back({purpose, std::move(now)});
    if (answered.back().values != values) return false;
  }
  answered.clear();
  return true;
}

std::int64_t total_over_replicas(std::string_view purpose, std::int64_t value) {
  if (this_replica() == nullptr) return value;
  const std::vector<std::int64_t> values = this_replica()->exchange(purpose, value);
  return std::reduce(values.begin(), values.end());
}

OutsideReplicas::OutsideReplicas()
    : device_(this_thread.device, this_replica() != nullptr && !DryRun::is_for_card()
                                      ? this_replica()->group->devices[0]
                                      : this_thread.device) {}

void mirror_now(const Tensor& x) {
  if (x.defined()) TensorImpl::of(x);
}

}  // namespace tare
