// Ranks in other processes. Each rank keeps a clique of its own, and repeats there what the others tell it
// that they did, so calls are matched and checked as they are among threads.
#pragma once

#include "simulator/nccl/clique.h"
#include "simulator/nccl/mailbox.h"

namespace tare::simulator::nccl {

ncclUniqueId new_id_for_processes();
/// What the names of its files start with. Nothing if the id is not from new_id_for_processes().
std::optional<std::string> stem_of(const ncclUniqueId& id);

class Peers {
 public:
  /// Tells the others that this rank has joined.
  Peers(const std::string& stem, std::shared_ptr<Clique> clique, int rank, int device, Placement placement);

  /// Tells the others in the meeting of this rank's call, and of its input, which must have been read.
  void tell_call(const Seat& seat);
  /// Tells the others that this rank is closed or aborted.
  void tell_state();
  /// Repeats in the clique all that has arrived.
  void listen();

 private:
  struct News;

  void tell_all(const News& news);
  void repeat(int peer, Bytes message);

  std::shared_ptr<Clique> clique_;
  int rank_;
  Mailbox mailbox_;
};

}  // namespace tare::simulator::nccl
