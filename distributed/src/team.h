// The threads of a MirroredStrategy, and the watch that the calling thread keeps over them.
//
// An exception leaves the team sound: the others stop at their next rendezvous, and every collective that was
// started ends. A stall or a failed connection breaks it. Its collectives are then aborted, threads that do
// not come back are left behind, and the strategy makes a new team for its next run.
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
  /// Until all replicas are done, or something is wrong that they cannot mend.
  std::optional<ReplicaError> watch();
  std::optional<ReplicaError> stall() const;
  bool wait_until_idle(std::chrono::duration<double> most, int but = -1) const;
  std::exception_ptr first_error() const;
  /// It does not wait for the replica `stalled`.
  void break_up(int stalled);
  void dismiss();

  std::chrono::duration<double> timeout_;
  std::shared_ptr<MirroredGroup> group_;
  std::shared_ptr<Board> board_ = std::make_shared<Board>();
  std::vector<std::thread> threads_;
};

}  // namespace tare::distributed
