// One GPU's NCCL communicator, which another thread can abort at any time.
//
// Only a non-blocking communicator can be aborted while it connects or closes, but it starts a thread for
// every collective. So a non-blocking communicator does the connecting and closing, and a blocking
// communicator, split from it, runs the collectives. ncclCommRevoke ends a call that blocks. If NCCL is too
// old to have that function, the non-blocking communicator does everything.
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

  // Call these two on the replica's thread, with its device current. They throw Stopped after an abort.

  void connect(const ncclUniqueId& id);
  /// Returns once the collective is queued on the stream.
  void enqueue(const Collective& collective, const Communicator::Operands& operands, cudaStream_t stream);

  // Any thread may call the rest, with the device current.

  /// Returns the error that made the communicator unusable, if there was one.
  std::optional<std::string> failure();
  /// Returns when the NCCL call in progress began, or `never` if there is none.
  Clock::time_point busy_since() const { return busy_since_; }
  /// Tells the rank's thread to stop calling NCCL. Returns false if the thread is blocked inside a call,
  /// which only revoke() can end.
  bool stop();
  /// Ends a blocked call. It may wait until this process's other ranks are revoked too.
  void revoke();
  /// Frees the communicator, once the rank's thread has left NCCL.
  void abort();
  /// These two close the communicator, once the stream is idle. Every rank must begin closing before any can
  /// end.
  void begin_closing();
  void end_closing();

 private:
  /// Makes an NCCL call, and waits until NCCL is done with it.
  template <class Call>
  void complete(std::string_view name, const Call& call);
  /// Returns the communicator that calls should use now.
  ncclComm_t handle() const { return blocking_ != nullptr ? blocking_.load() : non_blocking_; }
  ncclResult_t on_parts(const Collective& collective, const Communicator::Operands& operands,
                        cudaStream_t stream) const;
  ncclResult_t all_to_all(const Collective& collective, const Communicator::Operands& operands,
                          cudaStream_t stream) const;

  int rank_, ranks_;
  std::atomic<bool> is_aborted_ = false;
  std::atomic<Clock::time_point> busy_since_ = never;
  std::atomic<ncclComm_t> blocking_ = nullptr;  // The same as split_, once that is complete.
  // NCCL allows one thread at a time. This mutex guards the members below, and the freeing of both
  // communicators.
  std::timed_mutex calling_;
  ncclComm_t non_blocking_ = nullptr;
  ncclComm_t split_ = nullptr;  // While the split is in progress, NCCL's own thread may write this.
  bool is_connected_ = false;
  std::optional<std::string> failure_;
};

}  // namespace tare::cuda
