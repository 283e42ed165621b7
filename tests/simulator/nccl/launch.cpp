#include "simulator/nccl/launch.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "simulator/runtime/call.h"
#include "simulator/runtime/memory.h"
#include "simulator/runtime/trace.h"

namespace tare::simulator::nccl {
namespace {

/// As work of the part's own device, which must own both of its buffers.
void execute_part(const Part& part, std::function<void()> compute) {
  const Operation& operation = part.operation;
  execute(part.start.stream->device,
          {operation.name(), {operation.read(), operation.written()}, std::move(compute)});
}

/// All ranks are read at once. Each is written only when its own stream goes on.
Bytes exchange(const Meeting& meeting) {
  std::vector<Bytes> inputs;
  for (const auto& part : meeting.parts) {
    inputs.push_back(part->input ? *part->input : read_input(part->operation, part->start.stream->device));
  }
  return combine(meeting.parts[0]->operation, inputs);
}

void leave_garbage(const Operation& operation) {
  const std::size_t bytes = operation.written().bytes;
  if (bytes > 0) std::memset(operation.target, random_bits()() % 2 == 0 ? 0 : 0xFF, bytes);
}

}  // namespace

Launch::Launch(std::shared_ptr<Clique> clique, const std::vector<Operation>& operations)
    : clique_(std::move(clique)), rank_(operations[0].rank) {
  for (const Operation& operation : operations) seats_.push_back(clique_->meet(operation));
}

bool Launch::can_queue() const {
  return std::ranges::all_of(seats_, [](const Seat& seat) {
    return !seat.meeting->connects ||
           std::ranges::all_of(seat.meeting->parts, [](const auto& part) { return part.has_value(); });
  });
}

bool Launch::has_all_inputs() const {
  return std::ranges::all_of(seats_, [](const Seat& seat) {
    return std::ranges::all_of(seat.meeting->parts, [](const auto& part) { return part && part->input; });
  });
}

Mark Launch::queue(const Mark& after) {
  const Operation& first = seats_[0].part().operation;
  if (is_capturing(first.stream))
    violation(first.describe() + " is launched on a stream that is being captured");
  const std::shared_ptr<Stream>& stream = stream_of(first.stream);
  for (const Seat& seat : seats_) {
    Part& part = seat.part();
    part.start = end_of(stream);
    part.after = after;
    trace_work(*stream, part.operation.name(), part.operation.send_buffer_bytes());
  }
  stream->queue.push_back({.after = after, .joint = shared_from_this()});
  return end_of(stream);
}

const char* Launch::obstacle(const Meeting& meeting, std::size_t index) const {
  const std::optional<Part>& part = meeting.parts[index];
  if (meeting.result || (part && part->input)) return nullptr;
  if (is_aborted(meeting.ranks[index])) return "has aborted";
  if (!part) return "has not launched it";
  if (!part->is_launched()) return "has not launched it, as its call is still in progress";
  return part->is_reached() ? nullptr : "has queued it behind other work";
}

bool Launch::can_run() const {
  if (is_aborted(rank_)) return true;
  for (const Seat& seat : seats_) {
    for (std::size_t i = 0; i < seat.meeting->ranks.size(); ++i) {
      if (obstacle(*seat.meeting, i) != nullptr) return false;
    }
  }
  return true;
}

void Launch::run() {
  for (const Seat& seat : seats_) {
    const Part& part = seat.part();
    if (is_aborted(rank_)) {
      execute_part(part, [&] { leave_garbage(part.operation); });
      continue;
    }
    if (!seat.meeting->result) seat.meeting->result = exchange(*seat.meeting);
    execute_part(part, [&] { deliver(part.operation, *seat.meeting->result); });
  }
}

bool Launch::is_wholly_launched() const {
  if (is_aborted(rank_)) return true;
  return std::ranges::all_of(seats_, [&](const Seat& seat) {
    return std::ranges::all_of(seat.meeting->parts, [&](const auto& part) {
      return part && (part->is_launched() || part->input || part->operation.rank == rank_);
    });
  });
}

std::string Launch::describe() const {
  for (const Seat& seat : seats_) {
    std::string missing;
    for (std::size_t i = 0; i < seat.meeting->ranks.size(); ++i) {
      const char* reason = i == seat.index ? nullptr : obstacle(*seat.meeting, i);
      if (reason == nullptr) continue;
      missing += (missing.empty() ? " waits for rank " : ", and for rank ") +
                 std::to_string(seat.meeting->ranks[i]) + ", which " + reason;
    }
    if (!missing.empty()) return seat.part().operation.describe() + missing;
  }
  return seats_[0].part().operation.describe() + " waits for its communicator's previous call";
}

}  // namespace tare::simulator::nccl
