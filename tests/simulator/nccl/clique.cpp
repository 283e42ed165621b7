#include "simulator/nccl/clique.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

namespace tare::simulator::nccl {
namespace {

/// The sender comes before the receiver.
std::vector<int> ranks_in(const Operation& operation) {
  if (operation.kind == Operation::Kind::send) return {operation.rank, operation.peer};
  if (operation.kind == Operation::Kind::receive) return {operation.peer, operation.rank};
  std::vector<int> all(operation.ranks);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::size_t index_of(const Operation& operation) {
  if (operation.is_collective()) return operation.rank;
  return operation.kind == Operation::Kind::send ? 0 : 1;
}

}  // namespace

std::optional<int> Clique::find(State state) const {
  const auto found = std::ranges::find(members_, state, &Member::state);
  if (found == members_.end()) return std::nullopt;
  return static_cast<int>(found - members_.begin());
}

void Clique::join(int rank, int device, Placement placement) {
  if (state(rank) != State::absent) {
    violation("ncclCommInitRankConfig: rank " + std::to_string(rank) + " of this id was taken before");
  }
  members_[rank] = {State::active, device, placement};
  formed_ = !find(State::absent) && !find(State::aborted);
  const auto reorders = [](const Member& first, const Member& next) {
    return first.placement.color != next.placement.color || first.placement.key > next.placement.key;
  };
  if (formed_ && std::ranges::adjacent_find(members_, reorders) != members_.end()) {
    violation("ncclCommSplit: several colours, or keys that reorder the ranks, are not simulated");
  }
}

std::shared_ptr<Clique> Clique::child(int split) {
  std::shared_ptr<Clique>& found = children_[split];
  if (found == nullptr) found = std::make_shared<Clique>(size());
  return found;
}

bool Clique::shares_a_device() const {
  std::set<int> devices;
  for (const Member& member : members_) devices.insert(member.device);
  return devices.size() < members_.size();
}

Seat Clique::meet(const Operation& operation) {
  const std::vector<int> ranks = ranks_in(operation);
  const std::size_t index = index_of(operation);
  Channel& channel = operation.is_collective() ? collectives_ : sends_[ranks];
  auto next = std::ranges::find_if(channel.open, [&](const auto& open) { return !open->parts[index]; });
  if (next == channel.open.end()) {
    Meeting fresh{ranks, std::vector<std::optional<Part>>(ranks.size()), !std::exchange(channel.used, true)};
    next = channel.open.insert(next, std::make_shared<Meeting>(std::move(fresh)));
  }
  const std::shared_ptr<Meeting> meeting = *next;
  for (const auto& other : meeting->parts) {
    if (other && !operation.matches(other->operation)) {
      violation("ranks disagree: " + operation.describe() + " meets " + other->operation.describe());
    }
  }
  meeting->parts[index] = Part{operation};
  require_matchable(*meeting, operation.name());
  if (std::ranges::all_of(meeting->parts, [](const auto& part) { return part.has_value(); })) {
    channel.open.erase(next);
  }
  return {meeting, index};
}

void Clique::close(int rank, const char* call) {
  members_[rank].state = State::closed;
  for (const auto& meeting : collectives_.open) require_matchable(*meeting, call);
  for (const auto& [ranks, channel] : sends_) {
    for (const auto& meeting : channel.open) require_matchable(*meeting, call);
  }
}

void Clique::require_matchable(const Meeting& meeting, const char* call) const {
  if (find(State::aborted)) return;  // The other ranks may still abort too.
  for (std::size_t i = 0; i < meeting.ranks.size(); ++i) {
    if (meeting.parts[i] || state(meeting.ranks[i]) != State::closed) continue;
    const auto made = std::ranges::find_if(meeting.parts, [](const auto& part) { return part.has_value(); });
    violation(call + (": unmatched work: rank " + std::to_string(meeting.ranks[i])) +
              " is finalized or destroyed without its part of " + (*made)->operation.describe());
  }
}

}  // namespace tare::simulator::nccl
