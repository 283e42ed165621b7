// One GPU's NCCL communicator, which another thread can abort at any time.
//
// Only a non-blocking communicator can be given up while it connects, but it starts a thread for every
// collective. So one of those connects, and a blocking one is split from it for the collectives. A call that
// blocks there is ended by ncclCommRevoke. An NCCL that lacks that function stays with the first
// communicator.
#pragma once

#include <atomic>
#include <mutex>

#include "collectives/nccl_api.h"
#include "replica/communicator.h"

namespace tare::cuda {

class NcclRank {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::time_point never = Clock::time_point::max();

  NcclRank(int rank, int ranks) : rank_(rank), ranks_(ranks) {}

  // For the replica's thread, with its device current. They throw Stopped after an abort.

  void connect(const ncclUniqueId& id);
  /// When this returns, the collective is on the stream.
  void enqueue(const Collective& collective, const Communicator::Operands& operands, cudaStream_t stream);

  // For any thread, with the device current.

  /// Why it can no longer be used, if so.
  std::optional<std::string> failure();
  /// When the call began that NCCL is not done with.
  Clock::time_point busy_since() const { return busy_since_; }
  /// Makes the rank's thread leave NCCL. False if it is still inside a call, which only revoke() can end.
  bool stop();
  /// It may wait until the other ranks of this process are revoked too.
  void revoke();
  /// Frees the communicator, once the rank's thread has left NCCL.
  void abort();
  /// The two halves of closing, once the stream is idle. All ranks must begin before any can end.
  void begin_closing();
  void end_closing();

 private:
  /// Makes an NCCL call, and waits until NCCL is done with it.
  template <class Call>
  void complete(std::string_view name, const Call& call);
  /// Of the connecting communicator while there is one.
  ncclResult_t state() const;
  ncclResult_t all_to_all(const Collective& collective, const Communicator::Operands& operands,
                          cudaStream_t stream) const;

  int rank_, ranks_;
  std::atomic<bool> is_aborted_ = false;
  std::atomic<Clock::time_point> busy_since_ = never;
  // The handle, from when calls on it may block until it is freed.
  std::atomic<ncclComm_t> blocking_ = nullptr;
  // NCCL allows one thread at a time. This guards the rest, and the freeing of both communicators.
  std::timed_mutex calling_;
  ncclComm_t connecting_ = nullptr;
  ncclComm_t handle_ = nullptr;  // While the split is in progress, NCCL's own thread may write this.
  std::optional<std::string> failure_;
};

}  // namespace tare::cuda
