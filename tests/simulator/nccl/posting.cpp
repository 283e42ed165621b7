#include "simulator/nccl/posting.h"

#include <utility>

#include "simulator/runtime/joint.h"

namespace tare::simulator::nccl {
namespace {

/// Not a Work, which is left out when kernels are skipped.
class Posting : public Joint {
 public:
  Posting(std::vector<Seat> seats, int device, std::weak_ptr<Peers> peers)
      : seats_(std::move(seats)), device_(device), peers_(std::move(peers)) {}

  bool can_run() const override { return true; }
  bool is_wholly_launched() const override { return true; }
  std::string describe() const override { return seats_[0].part().operation.describe() + " is not posted"; }

  void run() override {
    const std::shared_ptr<Peers> peers = peers_.lock();
    if (peers == nullptr) return;
    for (const Seat& seat : seats_) {
      seat.part().input = read_input(seat.part().operation, device_);
      peers->tell_call(seat);
    }
  }

 private:
  std::vector<Seat> seats_;
  int device_;
  std::weak_ptr<Peers> peers_;
};

}  // namespace

void queue_posting(const std::vector<Seat>& seats, const Mark& after, const std::weak_ptr<Peers>& peers) {
  for (const Seat& seat : seats) {  // No later group can supply it, and the wait would never be reported.
    const Operation& operation = seat.part().operation;
    if (!operation.is_collective() && operation.peer == operation.rank &&
        !seat.meeting->parts[1 - seat.index]) {
      violation("unmatched work: " + operation.describe() + " lacks its other half in its group");
    }
  }
  Stream& stream = *stream_of(seats[0].part().operation.stream);
  stream.queue.push_back({.after = after, .joint = std::make_shared<Posting>(seats, stream.device, peers)});
}

}  // namespace tare::simulator::nccl
