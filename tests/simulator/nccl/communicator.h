// One rank's handle, and the call that it has in progress.
#pragma once

#include <atomic>

#include "simulator/nccl/launch.h"
#include "simulator/nccl/peers.h"
#include "simulator/runtime/schedule.h"

namespace tare::simulator::nccl {

/// What a group asks of a communicator.
enum class Task : std::uint8_t { none, initialize, launch, finalize };

struct Communicator {
  static constexpr const char* kind = "NCCL communicator";

  std::shared_ptr<Clique> clique;
  int rank = 0, device = 0;
  bool blocking = true;
  /// These two only if the ranks are processes. It has peers from when it joins until it ends.
  std::optional<std::string> stem = {};
  std::shared_ptr<Peers> peers = {};

  // These two are kept outside the simulator's mutex, which would hide that calls overlap.
  std::atomic<int> user = 0;  ///< The thread that is in a call, or has it in an open group.
  std::atomic<int> pollers = 0;

  ncclResult_t error = ncclSuccess;  ///< It stays.
  const char* ended_by = nullptr;    ///< The call after which the handle is no longer valid.
  Task task = Task::none;
  std::shared_ptr<Launch> launch = {};
  Mark last = {};  ///< NCCL runs a communicator's launches in order, whatever their streams.

  void require_alive(const char* call) const;
  /// ncclSuccess if it can take a call.
  ncclResult_t readiness() const;
  bool is_finalized() const { return clique->state(rank) == Clique::State::closed; }

  /// After this it launches nothing more. `call` is for messages.
  void close(const char* call);
  void abort();

  /// Shows the task to the other ranks.
  void begin(Task next, const std::vector<Operation>& operations);
  /// What the task needs before finish().
  Goal goal() const;
  void finish();
};

std::shared_ptr<Communicator> communicator_of(ncclComm_t handle);

}  // namespace tare::simulator::nccl
