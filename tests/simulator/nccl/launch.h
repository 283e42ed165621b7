// The calls that one rank makes in one group. They are one item on its stream, and make progress together.
#pragma once

#include "simulator/nccl/clique.h"
#include "simulator/runtime/joint.h"

namespace tare::simulator::nccl {

class Launch : public Joint, public std::enable_shared_from_this<Launch> {
 public:
  /// Matches the calls with those of the other ranks, but queues nothing yet.
  Launch(std::shared_ptr<Clique> clique, const std::vector<Operation>& operations);

  const std::vector<Seat>& seats() const { return seats_; }

  bool can_queue() const;
  /// What it takes to be queued between processes.
  bool has_all_inputs() const;
  /// Returns the point after it.
  Mark queue(const Mark& after);

  bool can_run() const override;
  void run() override;
  bool is_wholly_launched() const override;
  std::string describe() const override;

 private:
  bool is_aborted(int rank) const { return clique_->state(rank) == Clique::State::aborted; }
  /// What keeps one place of a meeting from being ready, or null.
  const char* obstacle(const Meeting& meeting, std::size_t index) const;

  std::shared_ptr<Clique> clique_;
  int rank_;
  std::vector<Seat> seats_;
};

}  // namespace tare::simulator::nccl
