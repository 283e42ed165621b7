#include "simulator/nccl/communicator.h"

#include <utility>

#include "simulator/libraries/registry.h"
#include "simulator/nccl/errors.h"
#include "simulator/nccl/posting.h"

namespace tare::simulator::nccl {
namespace {

using enum Clique::State;

bool can_finish(const Communicator& own) {
  if (own.peers) own.peers->listen();
  if (own.task == Task::initialize) return own.clique->is_formed();
  if (own.task == Task::launch) return own.peers ? own.launch->has_all_inputs() : own.launch->can_queue();
  return own.last.passed() && !own.clique->find(active);  // The header's "globally quiescent".
}

std::string obstacle(const Communicator& own) {
  if (own.task == Task::launch) return "while ranks connect, " + own.launch->describe();
  const std::string waits = " of rank " + std::to_string(own.rank) + " waits for ";
  if (own.task == Task::initialize) {
    const std::optional<int> missing = own.clique->find(absent);
    return "ncclCommInitRankConfig" + waits +
           (missing ? "rank " + std::to_string(*missing) : "a rank that has aborted");
  }
  if (!own.last.passed()) return "ncclCommFinalize" + waits + "unmatched work";
  return "ncclCommFinalize" + waits + "that of rank " + std::to_string(*own.clique->find(active));
}

}  // namespace

void Communicator::require_alive(const char* call) const {
  if (ended_by != nullptr) violation(call + std::string(": the communicator is used after ") + ended_by);
}

ncclResult_t Communicator::readiness() const {
  if (error != ncclSuccess || task == Task::none) return error;
  return fail(ncclInvalidArgument, "the communicator was used while its previous call was in progress");
}

void Communicator::close(const char* call) {
  if (is_finalized()) return;
  clique->close(rank, call);
  if (peers) peers->tell_state();
}

void Communicator::abort() {
  clique->abort(rank);
  if (peers) peers->tell_state();
}

void Communicator::begin(Task next, const std::vector<Operation>& operations) {
  task = next;
  if (task == Task::initialize) {
    clique->join(rank, device);
    if (stem) peers = std::make_shared<Peers>(*stem, clique, rank, device);
  }
  if (task == Task::finalize) close("ncclCommFinalize");
  if (task == Task::launch) {
    launch = std::make_shared<Launch>(clique, operations);
    note_launch_by_this_thread(launch);
    if (peers) queue_posting(launch->seats(), last, peers);
  }
  note_change();
}

Goal Communicator::goal() const {
  return {[this] { return can_finish(*this); }, [this] { return obstacle(*this); }, peers != nullptr};
}

void Communicator::finish() {
  if (task == Task::initialize && clique->shares_a_device()) {
    error = fail(ncclInvalidUsage, "two ranks are on one device");
  }
  if (task == Task::launch) last = std::exchange(launch, nullptr)->queue(last);
  task = Task::none;
  note_change();
}

std::shared_ptr<Communicator> communicator_of(ncclComm_t handle) {
  return Registry<Communicator>::find(handle);
}

}  // namespace tare::simulator::nccl
