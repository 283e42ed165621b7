// One GPU's NCCL communicator. It is non-blocking, so that no thread is ever stuck inside NCCL, and another
// can abort it.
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
  void abort();
  /// The two halves of closing, once the stream is idle. All ranks must begin before any can end.
  void begin_closing();
  void end_closing();

 private:
  /// Makes an NCCL call, and waits until NCCL is done with it.
  template <class Call>
  void complete(std::string_view name, const Call& call);
  ncclResult_t state() const;
  ncclResult_t all_to_all(const Collective& collective, const Communicator::Operands& operands,
                          cudaStream_t stream) const;

  int rank_, ranks_;
  std::atomic<bool> is_aborted_ = false;
  std::atomic<Clock::time_point> busy_since_ = never;
  std::timed_mutex calling_;  // NCCL allows one thread at a time. It guards the rest.
  ncclComm_t handle_ = nullptr;
  std::optional<std::string> failure_;
};

}  // namespace tare::cuda
