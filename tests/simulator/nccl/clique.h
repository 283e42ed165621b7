// What the ranks of one ncclUniqueId share: who has joined, and which of their calls belong together.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>

#include "simulator/nccl/operation.h"
#include "simulator/runtime/streams.h"

namespace tare::simulator::nccl {

/// One rank's call.
struct Part {
  Operation operation;
  /// Once it is launched: its place on its stream, and the end of its communicator's previous launch.
  Mark start = {}, after = {};
  /// Between processes only: what it has read, once that is posted or has arrived.
  std::optional<Bytes> input = {};

  bool is_launched() const { return start.stream != nullptr; }
  bool is_reached() const { return is_launched() && start.passed() && after.passed() && !start.stream->held; }
};

/// All ranks' calls of one collective, or a send and its receive.
struct Meeting {
  std::vector<int> ranks;
  std::vector<std::optional<Part>> parts;  ///< In the order of `ranks`.
  /// NCCL connects ranks at their first call, which is not launched until all of them have made it.
  bool connects;
  std::optional<Bytes> result = {};
};

/// A rank's place in a meeting.
struct Seat {
  std::shared_ptr<Meeting> meeting;
  std::size_t index;

  Part& part() const { return *meeting->parts[index]; }
};

/// What a rank gave to ncclCommSplit.
struct Placement {
  int color = 0, key = 0;
};

class Clique {
 public:
  enum class State : std::uint8_t { absent, active, closed, aborted };

  explicit Clique(int ranks) : members_(ranks) {}

  int size() const { return static_cast<int>(members_.size()); }
  State state(int rank) const { return members_[rank].state; }
  /// The first rank in that state.
  std::optional<int> find(State state) const;

  void join(int rank, int device, Placement placement);
  /// Whether all ranks joined before any aborted.
  bool is_formed() const { return formed_; }
  bool shares_a_device() const;

  /// That of the communicators which each rank gets from its split of that number.
  std::shared_ptr<Clique> child(int split);

  /// Matches a call with those that the other ranks make at the same position.
  Seat meet(const Operation& operation);

  /// After this the rank launches nothing more. `call` is for messages.
  void close(int rank, const char* call);
  void abort(int rank) { members_[rank].state = State::aborted; }

 private:
  struct Member {
    State state = State::absent;
    int device = 0;
    Placement placement = {};
  };

  /// Calls are matched in order: collectives among all ranks, and sends from one rank to another.
  struct Channel {
    std::deque<std::shared_ptr<Meeting>> open;  ///< Those that still lack a call.
    bool used = false;
  };

  void require_matchable(const Meeting& meeting, const char* call) const;

  std::vector<Member> members_;
  bool formed_ = false;
  Channel collectives_;
  std::map<std::vector<int>, Channel> sends_;
  std::map<int, std::shared_ptr<Clique>> children_;
};

}  // namespace tare::simulator::nccl
