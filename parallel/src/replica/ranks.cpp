#include "replica/ranks.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/fail.h"
#include "base/log.h"
#include "base/thread_state.h"
#include "communication/remote_error.h"
#include "device/backend.h"
#include "replica/context.h"

namespace tare {
namespace {

std::atomic<Ranks*> job = nullptr;

/// Returns the exception that is being handled, or null if it is only a consequence of another rank's
/// failure.
std::exception_ptr own_error() {
  try {
    throw;
  } catch (const Stopped&) {
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

/// Waits for the device and clears its status word. Returns the error that the word held, which may be what
/// stopped the other ranks.
std::exception_ptr settle() {
  try {
    backend(default_device()).synchronize();
    return nullptr;
  } catch (...) {
    return own_error();
  }
}

}  // namespace

struct Ranks::Ticket {
  std::uint64_t purpose;  ///< A hash of the purpose, since `words` may be truncated.
  std::int64_t value, payload_bytes;
  Stance stance;
  std::array<char, 103> words;
};

struct Ranks::Round {
  std::optional<int> first(Stance stance) const {
    const auto found = std::ranges::find(tickets, stance, &Ticket::stance);
    return found != tickets.end() ? std::optional<int>(found - tickets.begin()) : std::nullopt;
  }

  bool has_one_purpose() const {
    return std::ranges::count(tickets, tickets[0].purpose, &Ticket::purpose) == std::ssize(tickets);
  }
  /// Returns whether the ranks that are tracing must first run the ops that they have recorded.
  bool is_postponed() const {
    return first(Stance::tracing) && first(Stance::required) && !has_one_purpose();
  }

  void require_one_purpose() const {
    const Scoped<const std::string*> blameless(this_thread.name, nullptr);
    if (const auto gone = first(Stance::ended)) {
      const int waiting = first(Stance::required).value_or(first(Stance::tracing).value_or(0));
      throw ReplicaError(*gone, text("rank {} has ended its program, while rank {} has come to {}", *gone,
                                     waiting, tickets[waiting].words.data()));
    }
    const auto odd = std::ranges::find_if(tickets, [&](auto& t) { return t.purpose != tickets[0].purpose; });
    if (odd == tickets.end()) return;
    const auto rank = static_cast<int>(odd - tickets.begin());
    throw ReplicaError(rank, text("rank {} has come to {}, but rank 0 to {}; all ranks must make the same "
                                  "calls of Trainer and the strategy, in the same order",
                                  rank, odd->words.data(), tickets[0].words.data()));
  }

  std::vector<Ticket> tickets;
  std::vector<std::string> payloads;
};

Ranks& Ranks::alone() {
  static auto* one = new Ranks;
  return *one;
}

Ranks& Ranks::of_job() { return job != nullptr ? *job : alone(); }

void Ranks::join(Transport& transport) {
  auto* ranks = new Ranks;  // Never destroyed, as it is needed while the program ends.
  ranks->transport_ = &transport;
  ranks->index_ = transport.rank();
  ranks->count_ = transport.ranks();
  job = ranks;
  set_log_rank(transport.rank());
  transport.at_end(say_farewell);
}

void Ranks::say_farewell() {
  Ranks& ranks = of_job();
  ranks.timeout_ = std::chrono::duration<double>(INFINITY);  // Other ranks may still have long work to do.
  const auto has_ended = [](const Ticket& ticket) { return ticket.stance == Stance::ended; };
  while (!std::ranges::all_of(ranks.attend(Stance::ended, "the end of the program").tickets, has_ended)) {
  }
}

Ranks::Round Ranks::attend(Stance stance, std::string_view purpose, std::int64_t value,
                           std::string_view payload) {
  const std::lock_guard lock(mutex_);
  Ticket own{std::hash<std::string_view>()(purpose), value, std::ssize(payload), stance, {}};
  purpose.copy(own.words.data(), own.words.size() - 1);
  Round round{std::vector<Ticket>(count_), std::vector<std::string>(count_)};
  std::vector<std::int64_t> sizes(count_, sizeof(Ticket));
  transport_->gather(&own, sizes, round.tickets.data(), {timeout_, purpose, true});

  std::ranges::transform(round.tickets, sizes.begin(), &Ticket::payload_bytes);
  std::size_t total = 0;
  for (const std::int64_t size : sizes) total += size;
  if (total == 0) return round;
  std::string all(total, 0);
  transport_->gather(payload.data(), sizes, all.data(), {timeout_, purpose});
  for (std::size_t rank = 0, at = 0; rank < sizes.size(); at += sizes[rank++])
    round.payloads[rank] = all.substr(at, sizes[rank]);
  return round;
}

Ranks::Round Ranks::attend_with_all(Stance stance, std::string_view purpose, std::int64_t value,
                                    std::string_view payload) {
  while (true) {
    Round round = attend(stance, purpose, value, payload);
    if (!round.first(Stance::optional) && !round.first(Stance::in_company)) return round;
  }
}

Ranks::Round Ranks::agree(std::string_view purpose, std::int64_t value, std::string_view payload,
                          Stance stance) {
  const std::lock_guard lock(mutex_);
  const auto attempt = [&] {
    if (is_stopped_) throw Stopped();
    while (true) {
      Round round = attend_with_all(stance, purpose, value, payload);
      is_stopped_ = round.first(Stance::failed).has_value();
      if (is_stopped_) throw Stopped();
      if (!round.is_postponed()) {
        round.require_one_purpose();
        return round;
      }
      if (stance == Stance::tracing) return Round();
    }
  };
  // On a replica, Stopped first unwinds the replica's work, so that no handler inside that work can catch the
  // real error.
  return this_replica() != nullptr ? attempt() : together(attempt);
}

void Ranks::share_failure() {
  if (!are_several()) throw;
  const std::lock_guard lock(mutex_);
  if (std::current_exception() == shared_) throw;
  std::exception_ptr own = own_error();
  if (!std::exchange(is_stopped_, false)) attend_with_all(Stance::failed, "a failure");
  if (const std::exception_ptr late = settle(); own == nullptr) own = late;

  const std::vector<std::string> errors =
      attend_with_all(Stance::failed, "a failure", 0, own != nullptr ? encode_error(own) : "").payloads;
  const auto first = static_cast<int>(std::ranges::find_if_not(errors, &std::string::empty) - errors.begin());
  if (first == count_) {
    own = std::make_exception_ptr(
        ReplicaError(index_, "a rank caught an error of its device, for which all had to skip their update"));
  }
  std::rethrow_exception(shared_ =
                             first == index_ || first == count_ ? own : decode_error(errors[first], first));
}

std::vector<std::int64_t> Ranks::meet(std::string_view purpose, std::int64_t value, bool is_tracing) {
  if (!are_several()) return {value};
  std::vector<std::int64_t> values;
  for (const Ticket& ticket :
       agree(purpose, value, {}, is_tracing ? Stance::tracing : Stance::required).tickets)
    values.push_back(ticket.value);
  return values;
}

bool Ranks::any(std::string_view purpose, bool value) {
  return are_several() ? std::ranges::count(meet(purpose, value ? 1 : 0), 1) > 0 : value;
}

std::vector<std::string> Ranks::gather_bytes(std::string_view purpose, std::string_view own) {
  return are_several() ? agree(purpose, 0, own).payloads : std::vector{std::string(own)};
}

void Ranks::run(const Collective& collective, const Communicator::Operands& operands) {
  const std::lock_guard lock(mutex_);
  meet(collective.description);
  // A barrier has no status word to spread, because the CPU throws its errors at once.
  if (collective.kind != Collective::Kind::barrier)
    transport_->run(collective, operands, {timeout_, collective.description});
}

std::vector<int> Ranks::find_company(std::string_view purpose) {
  if (!are_several()) return {0};
  while (true) {
    const Round round = attend(Stance::optional, purpose);
    const std::uint64_t own = round.tickets[index_].purpose;
    if (round.first(Stance::in_company) ||
        round.tickets[round.first(Stance::optional).value()].purpose != own)
      continue;
    std::vector<int> company;
    for (int rank = 0; rank < count_; ++rank) {
      if (round.tickets[rank].purpose == own) company.push_back(rank);
    }
    return company;
  }
}

std::vector<std::string> Ranks::gather_in_company(std::string_view purpose, std::string_view own) {
  return are_several() ? attend(Stance::in_company, purpose, 0, own).payloads : std::vector{std::string(own)};
}

void Ranks::once(std::string_view purpose, const std::function<void()>& work) {
  if (!are_several()) return work();
  const int first = find_company(purpose)[0];
  std::exception_ptr own;
  try {
    if (first == index_) work();
  } catch (...) {
    own = std::current_exception();
  }
  const std::string error =
      gather_in_company(text("the end of {}", purpose), own != nullptr ? encode_error(own) : "")[first];
  if (!error.empty()) std::rethrow_exception(first == index_ ? own : decode_error(error, first));
}

}  // namespace tare
