// One rank's handle, and the call that it has in progress.
#pragma once

#include <atomic>

#include "simulator/nccl/launch.h"
#include "simulator/nccl/peers.h"
#include "simulator/runtime/schedule.h"

namespace tare::simulator::nccl {

/// What a group asks of a communicator.
enum class Task : std::uint8_t { none, initialize, split, launch, finalize, revoke };

struct Communicator {
  static constexpr const char* kind = "NCCL communicator";

  std::shared_ptr<Clique> clique;
  int rank = 0, device = 0;
  bool blocking = true;
  Placement placement = {};
  /// These two only if the ranks are processes. It has peers from when it joins until it ends.
  std::optional<std::string> stem = {};
  std::shared_ptr<Peers> peers = {};

  // These two are kept outside the simulator's mutex, which would hide that calls overlap.
  std::atomic<int> user = 0;      ///< The thread that is in a call, or has it in an open group.
  std::atomic<int> visitors = 0;  ///< The threads in calls that may overlap another.

  ncclResult_t error = ncclSuccess;  ///< It stays.
  const char* ended_by = nullptr;    ///< The call after which the handle is no longer valid.
  bool revoked = false;
  Task task = Task::none;
  std::shared_ptr<Launch> launch = {};
  Mark last = {};  ///< NCCL runs a communicator's launches in order, whatever their streams.

  int splits = 0;
  /// What the latest split makes, and where the caller wants its handle.
  std::shared_ptr<Communicator> child = {};
  ncclComm_t* child_handle = nullptr;

  void require_alive(const char* call) const;
  /// ncclSuccess if it can take a call.
  ncclResult_t readiness() const;
  bool is_finalized() const { return clique->state(rank) == Clique::State::closed; }

  /// After this it launches nothing more. `call` is for messages.
  void close(const char* call);
  /// Its collectives end with garbage, and the other ranks wait for it in vain.
  void abort();

  /// Shows the task to the other ranks.
  void begin(Task next, const std::vector<Operation>& operations);
  /// What the task needs before finish().
  Goal goal() const;
  ncclResult_t finish();
  /// Ends the task in place of finish(), after abort().
  void abandon();
};

/// How many have been handed out, and are neither destroyed nor aborted.
int& live_count();

std::shared_ptr<Communicator> communicator_of(ncclComm_t handle);

}  // namespace tare::simulator::nccl
