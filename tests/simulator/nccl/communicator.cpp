#include "simulator/nccl/communicator.h"

#include <utility>

#include "simulator/libraries/registry.h"
#include "simulator/nccl/errors.h"
#include "simulator/nccl/posting.h"
#include "simulator/runtime/call.h"

namespace tare::simulator::nccl {
namespace {

using enum Clique::State;

bool can_finish(const Communicator& own) {
  if (own.task == Task::revoke) return own.last.passed();
  if (own.revoked) return true;
  if (own.peers) own.peers->listen();
  if (own.task == Task::split) return can_finish(*own.child);
  if (own.task == Task::initialize) return own.clique->is_formed();
  if (own.task == Task::launch) return own.peers ? own.launch->has_all_inputs() : own.launch->can_queue();
  return own.last.passed() && !own.clique->find(active);  // The header's "globally quiescent".
}

std::string obstacle(const Communicator& own) {
  if (own.task == Task::launch) return "while ranks connect, " + own.launch->describe();
  const std::string waits = " of rank " + std::to_string(own.rank) + " waits for ";
  if (own.task == Task::revoke) return "ncclCommRevoke" + waits + "the work ahead of its collectives";
  if (own.task == Task::initialize || own.task == Task::split) {
    const bool splits = own.task == Task::split;
    const std::optional<int> missing = (splits ? *own.child : own).clique->find(absent);
    return (splits ? "ncclCommSplit" : "ncclCommInitRankConfig") + waits +
           (missing ? "rank " + std::to_string(*missing) : "a rank that has aborted");
  }
  if (!own.last.passed()) return "ncclCommFinalize" + waits + "unmatched work";
  return "ncclCommFinalize" + waits + "that of rank " + std::to_string(*own.clique->find(active));
}

void begin_split(Communicator& parent) {
  Communicator& child = *parent.child;
  child.clique = parent.clique->child(++parent.splits);
  child.rank = parent.rank;
  child.device = parent.device;
  if (parent.stem) child.stem = *parent.stem + "-split" + std::to_string(parent.splits);
  child.begin(Task::initialize, {});
}

void hand_out_child(Communicator& parent) {
  *parent.child_handle =
      static_cast<ncclComm_t>(Registry<Communicator>::add(std::exchange(parent.child, nullptr)));
  ++live_count();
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
    clique->join(rank, device, placement);
    if (stem) peers = std::make_shared<Peers>(*stem, clique, rank, device, placement);
  }
  if (task == Task::split) begin_split(*this);
  if (task == Task::finalize) close("ncclCommFinalize");
  if (task == Task::launch) {
    if (!blocking) injected("nccl launch thread");
    launch = std::make_shared<Launch>(clique, operations);
    note_launch_by_this_thread(launch);
    if (peers) queue_posting(launch->seats(), last, peers);
  }
  note_change();
}

Goal Communicator::goal() const {
  return {[this] { return can_finish(*this); }, [this] { return obstacle(*this); }, peers != nullptr};
}

ncclResult_t Communicator::finish() {
  if (revoked && task != Task::revoke) {
    abandon();
    return interrupted();
  }
  if (task == Task::split) {
    error = child->finish();
    hand_out_child(*this);
  }
  if (task == Task::initialize && clique->shares_a_device()) {
    error = fail(ncclInvalidUsage, "two ranks are on one device");
  }
  if (task == Task::launch) last = std::exchange(launch, nullptr)->queue(last);
  task = Task::none;
  note_change();
  return error;
}

void Communicator::abandon() {
  if (task == Task::split) {
    // NCCL hands out even a child that failed to form, and the caller must abort that too.
    child->abort();
    child->abandon();
    child->error = ncclInternalError;
    hand_out_child(*this);
  }
  task = Task::none;
  launch = nullptr;
  note_change();
}

int& live_count() {
  static int count = 0;
  return count;
}

std::shared_ptr<Communicator> communicator_of(ncclComm_t handle) {
  return Registry<Communicator>::find(handle);
}

}  // namespace tare::simulator::nccl
