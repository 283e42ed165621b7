// One GPU's NCCL communicator, which another thread can abort at any time.
//
// Only a non-blocking communicator can be given up while it connects or closes, but it starts a thread for
// every collective. So one of those waits for the other ranks at both ends, and a blocking one is split from
// it for the collectives. A call that blocks there is ended by ncclCommRevoke. With an NCCL that lacks that
// function, the non-blocking communicator does everything.
#pragma once

#include <atomic>
#include <mutex>

#include "collectives/nccl_api.h"
#include "communication/communicator.h"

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
  /// The communicator that takes calls now.
  ncclComm_t handle() const { return blocking_ != nullptr ? blocking_.load() : non_blocking_; }
  ncclResult_t on_parts(const Collective& collective, const Communicator::Operands& operands,
                        cudaStream_t stream) const;
  ncclResult_t all_to_all(const Collective& collective, const Communicator::Operands& operands,
                          cudaStream_t stream) const;

  int rank_, ranks_;
  std::atomic<bool> is_aborted_ = false;
  std::atomic<Clock::time_point> busy_since_ = never;
  std::atomic<ncclComm_t> blocking_ = nullptr;  // The same as split_, once that is complete.
  // NCCL allows one thread at a time. This guards the rest, and the freeing of both communicators.
  std::timed_mutex calling_;
  ncclComm_t non_blocking_ = nullptr;
  ncclComm_t split_ = nullptr;  // While the split is in progress, NCCL's own thread may write this.
  bool is_connected_ = false;
  std::optional<std::string> failure_;
};

}  // namespace tare::cuda
