// Note [Ranks]
//
// Under mpirun each process, or rank, runs the whole program and is one replica. What threads decide in
// shared memory, ranks decide in rounds: each brings a ticket that says what it has come for, and sees all
// others'. Every wait of one rank for another is a round or directly follows one, so ranks that part ways get
// an error instead of hanging, and a rank that has failed can tell the others wherever they are.
//
// Some rounds, as for saving a file, need not involve all. A rank that has come for something else passes
// through those, and comes again.
#pragma once

#include <cstring>
#include <functional>
#include <memory>

#include "communication/transport.h"

namespace tare {

class Ranks {
 public:
  /// A process by itself. All calls return at once.
  static Ranks& alone();
  /// The job that the process has joined, or else alone().
  static Ranks& of_job();
  /// For the rest of the process's life.
  static void join(Transport& transport);

  int index() const { return index_; }
  int count() const { return count_; }
  bool are_several() const { return count_ > 1; }
  bool is_chief() const { return index_ == 0; }
  void set_timeout(std::chrono::duration<double> timeout) { timeout_ = timeout; }

  // All ranks must make these calls, with one `purpose`, which completes "rank 1 has come to ...".

  /// As Rendezvous::meet().
  TARE_BACK_END_API std::vector<std::int64_t> meet(std::string_view purpose, std::int64_t value = 0,
                                                   bool is_tracing = false);
  bool any(std::string_view purpose, bool value);
  /// Of a string, or a vector of plain values.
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
  /// The chief's plain value.
  template <class T>
  T chiefs(std::string_view purpose, const T& own) {
    return gather(purpose, std::vector{own})[0][0];
  }
  /// On host memory.
  void run(const Collective& collective, const Communicator::Operands& operands);

  /// If `work` throws on any rank, all throw the error of the first that did: the others where they next
  /// meet.
  template <class Work>
  auto together(const Work& work) {
    try {
      return work();
    } catch (...) {
      share_failure();
    }
  }

  // These involve the ranks that come with the same `purpose` at their next call, and no others.

  /// Which those are. Of several such companies, that of the lowest rank goes first.
  std::vector<int> find_company(std::string_view purpose);
  /// For a company that has been found. What it gives for other ranks means nothing.
  std::vector<std::string> gather_in_company(std::string_view purpose, std::string_view own);
  /// The first of them does `work`. All return when that is done, or throw what it threw.
  void once(std::string_view purpose, const std::function<void()>& work);

 private:
  enum class Stance : std::uint8_t { required, tracing, optional, in_company, failed, ended };
  struct Ticket;
  struct Round;

  static void say_farewell();

  TARE_BACK_END_API std::vector<std::string> gather_bytes(std::string_view purpose, std::string_view own);
  Round attend(Stance stance, std::string_view purpose, std::int64_t value = 0,
               std::string_view payload = {});
  /// Attends until no rank is in a company, or looking for one.
  Round attend_with_all(Stance stance, std::string_view purpose, std::int64_t value = 0,
                        std::string_view payload = {});
  Round agree(std::string_view purpose, std::int64_t value, std::string_view payload,
              Stance stance = Stance::required);
  /// For a handler.
  [[noreturn]] void share_failure();

  Transport* transport_ = nullptr;
  int index_ = 0, count_ = 1;
  std::chrono::duration<double> timeout_{};
  std::recursive_mutex mutex_;  // Guards the transport and the rest.
  bool is_stopped_ = false;     // It has heard of a failure, and has yet to hear what that was.
  std::exception_ptr shared_;   // The last error that all have thrown.
};

}  // namespace tare
