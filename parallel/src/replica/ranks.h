// Note [Ranks]
//
// Under mpirun, each process (rank) runs the whole program and is one replica. Threads coordinate through
// shared memory, but ranks coordinate in "rounds". In a round, each rank sends a ticket that states its
// purpose, and receives every other rank's ticket. A rank only ever waits for another in a round or directly
// after one. So ranks that make different calls get an error instead of hanging, and a failed rank can notify
// the others wherever they are waiting.
//
// Some rounds, such as the one for saving a file, involve only a subset of the ranks, called a "company". A
// rank that has come for another purpose sits such a round out, and tries again in the next round.
#pragma once

#include <cstring>
#include <functional>
#include <memory>

#include "communication/transport.h"

namespace tare {

class Ranks {
 public:
  /// Returns the Ranks of a single process, on which all calls return at once.
  static Ranks& alone();
  /// Returns the job that the process has joined, or else alone().
  static Ranks& of_job();
  /// Joins a job for the rest of the process's life.
  static void join(Transport& transport);

  int index() const { return index_; }
  int count() const { return count_; }
  bool are_several() const { return count_ > 1; }
  bool is_chief() const { return index_ == 0; }
  void set_timeout(std::chrono::duration<double> timeout) { timeout_ = timeout; }

  // All ranks must make the following calls with the same `purpose`, which completes "rank 1 has come to
  // ...".

  /// Like Rendezvous::meet(), across processes.
  TARE_BACK_END_API std::vector<std::int64_t> meet(std::string_view purpose, std::int64_t value = 0,
                                                   bool is_tracing = false);
  /// Returns whether `value` is true on any rank.
  bool any(std::string_view purpose, bool value);
  /// Returns every rank's `own`, which is a string or a vector of trivially copyable values.
  template <class List>
  std::vector<List> gather(std::string_view purpose, const List& own) {
    using Item = typename List::value_type;
    std::vector<List> all;
    for (const std::string& bytes :
         gather_bytes(purpose, {reinterpret_cast<const char*>(own.data()), own.size() * sizeof(Item)})) {
      List& list = all.emplace_back(bytes.size() / sizeof(Item), Item());
      if (!bytes.empty()) std::memcpy(list.data(), bytes.data(), bytes.size());
    }
    return all;
  }
  /// Returns the `own` of the chief (rank 0). `T` must be trivially copyable.
  template <class T>
  T from_chief(std::string_view purpose, const T& own) {
    return gather(purpose, std::vector{own})[0][0];
  }
  /// Runs a collective on host memory.
  void run(const Collective& collective, const Communicator::Operands& operands);

  /// Runs `work`. If it throws on any rank, all ranks throw the error of the lowest failed rank. The other
  /// ranks throw at their next round.
  template <class Work>
  auto together(const Work& work) {
    try {
      return work();
    } catch (...) {
      share_failure();
    }
  }

  // The following calls involve only a company: the ranks whose next call has the same `purpose`.

  /// Returns the ranks in this rank's company. If there are several companies, the one with the lowest rank
  /// goes first.
  std::vector<int> find_company(std::string_view purpose);
  /// Gathers `own` from the ranks that find_company() returned. The entries for other ranks are meaningless.
  std::vector<std::string> gather_in_company(std::string_view purpose, std::string_view own);
  /// Runs `work` on the company's lowest rank. All ranks of the company wait for it, and rethrow its
  /// exception if it fails.
  void once(std::string_view purpose, const std::function<void()>& work);

 private:
  enum class Stance : std::uint8_t { required, tracing, optional, in_company, failed, ended };
  struct Ticket;
  struct Round;

  static void say_farewell();

  TARE_BACK_END_API std::vector<std::string> gather_bytes(std::string_view purpose, std::string_view own);
  Round attend(Stance stance, std::string_view purpose, std::int64_t value = 0,
               std::string_view payload = {});
  /// Repeats attend() until no rank is in a company or looking for one.
  Round attend_with_all(Stance stance, std::string_view purpose, std::int64_t value = 0,
                        std::string_view payload = {});
  Round agree(std::string_view purpose, std::int64_t value, std::string_view payload,
              Stance stance = Stance::required);
  /// Agrees on an error with the other ranks, and throws it. Call it only from a catch block.
  [[noreturn]] void share_failure();

  Transport* transport_ = nullptr;
  int index_ = 0, count_ = 1;
  std::chrono::duration<double> timeout_{};
  std::recursive_mutex mutex_;  // Guards the transport and the rest.
  bool is_stopped_ = false;     // This rank knows that a rank has failed, but has not yet received the error.
  std::exception_ptr shared_;   // The last error that all ranks have thrown.
};

}  // namespace tare
