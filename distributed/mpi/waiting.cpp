#include "waiting.h"

#include <cstdlib>
#include <set>
#include <thread>

#include "base/fail.h"
#include "base/log.h"

namespace tare::distributed {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto roll_call_time = 2s;
/// Peers are usually only microseconds behind, so a rank spins at first and sleeps only in a longer wait.
constexpr auto spinning_time = 20ms, nap = 1ms;

std::optional<int> next_caller(MPI_Comm world) {
  int has_one = 0;
  MPI_Status status;
  MPI_Iprobe(MPI_ANY_SOURCE, roll_call_tag, world, &has_one, &status);
  if (has_one == 0) return std::nullopt;
  MPI_Recv(nullptr, 0, MPI_BYTE, status.MPI_SOURCE, roll_call_tag, world, MPI_STATUS_IGNORE);
  return status.MPI_SOURCE;
}

/// Finds the ranks that do not answer, and ends the job. `present` holds the ranks that have already called.
[[noreturn]] void call_the_roll(MPI_Comm world, const Transport::Patience& patience, std::set<int> present) {
  int rank = 0, ranks = 0;
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &ranks);
  Requests calls(ranks);
  for (int peer = 0; peer < ranks; ++peer)
    MPI_Isend(nullptr, 0, MPI_BYTE, peer, roll_call_tag, world, &calls[peer]);
  present.insert(rank);
  for (const auto end = Clock::now() + roll_call_time; Clock::now() < end; std::this_thread::sleep_for(nap)) {
    while (const auto caller = next_caller(world)) present.insert(*caller);
  }

  // Let the lowest rank that is present log the message and end the job.
  if (rank != *present.begin()) std::this_thread::sleep_for(2 * roll_call_time);
  std::string absent;
  for (int peer = 0; peer < ranks; ++peer) {
    if (!present.contains(peer)) absent += text("{}rank {}", absent.empty() ? "" : ", ", peer);
  }
  write_log(
      LogLevel::error,
      text("ending the job, as {} has stalled or died: the other ranks timed out at {}. If it is only slow, "
           "raise the strategy's timeout",
           absent.empty() ? "a rank or the network" : absent, patience.waiting_at));
  MPI_Abort(world, EXIT_FAILURE);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace

void wait_for(Requests& requests, MPI_Comm world, const Transport::Patience& patience) {
  auto is_done = [&] {
    int done = 0;
    MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE);
    return done != 0;
  };
  for (const auto start = Clock::now(); !is_done();) {
    const auto waited = Clock::now() - start;
    if (waited < spinning_time || !patience.may_sleep) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(nap);
    }
    if (waited < spinning_time) continue;
    if (const auto caller = next_caller(world)) call_the_roll(world, patience, {*caller});
    if (waited > patience.timeout) call_the_roll(world, patience, {});
  }
}

}  // namespace tare::distributed
