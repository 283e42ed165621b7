// Starts the threads of a MirroredStrategy, and monitors them from the calling thread.
//
// The team survives an exception: the other replicas stop at their next rendezvous, and every collective that
// has started finishes. A stall or a failed connection breaks the team. Its collectives are then aborted,
// threads that do not return are abandoned, and the strategy creates a new team for its next run.
#pragma once

#include <tare/distributed/mirrored.h>

#include "step/strategy_runner.h"
#include "worker.h"

namespace tare::distributed {

class Team {
 public:
  explicit Team(const MirroredOptions& options);
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  void run(std::function<void()> work, nn::Strategy::Runner::Wait wait);
  bool is_broken() const { return group_ == nullptr; }

 private:
  /// Waits until all replicas are done. Returns an error if a replica stalls or a connection fails.
  std::optional<ReplicaError> watch();
  std::optional<ReplicaError> stall() const;
  bool wait_until_idle(std::chrono::duration<double> most, int but = -1) const;
  std::exception_ptr first_error() const;
  /// Aborts the collectives and ends the threads, without waiting for replica `stalled`.
  void break_up(int stalled);
  void dismiss();

  std::chrono::duration<double> timeout_;
  std::shared_ptr<MirroredGroup> group_;
  std::shared_ptr<Board> board_ = std::make_shared<Board>();
  std::vector<std::thread> threads_;
};

}  // namespace tare::distributed
