// The MPI back end. Every call is non-blocking, so that a wait can time out.
#include "communication/transport.h"

#include <cstdlib>

#include "base/fail.h"
#include "waiting.h"

namespace tare::distributed {
namespace {

using Kind = Collective::Kind;

/// MPI's counts are ints, so longer buffers are sent in pieces.
constexpr std::size_t piece_bytes = std::size_t{1} << 30U;

MPI_Datatype summed_type(DType dtype) {
  return dtype == float32 ? MPI_FLOAT : dtype == float64 ? MPI_DOUBLE : MPI_INT64_T;
}

/// Calls `start(offset, bytes)` for each piece.
template <class Start>
void in_pieces(std::size_t bytes, const Start& start) {
  for (std::size_t at = 0; at < bytes; at += piece_bytes)
    start(at, static_cast<int>(std::min(piece_bytes, bytes - at)));
}

/// MPI errors cannot be recovered from, so this keeps MPI's default of ending the job with a message.
class Mpi final : public Transport {
 public:
  Mpi() {
    int has_started = 0, has_ended = 0, threading = 0;
    MPI_Finalized(&has_ended);
    if (has_ended != 0)
      fail<ValueError>(
          "the program has already called MPI_Finalize; call it only after Tare's last use of MPI");
    MPI_Initialized(&has_started);
    if (has_started == 0) {
      MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading);
      std::atexit(finalize);
    }
    MPI_Query_thread(&threading);
    if (threading < MPI_THREAD_SERIALIZED) {
      fail<ValueError>(
          "Tare calls MPI from any of the program's threads, one at a time, but {}",
          has_started != 0
              ? "the program started MPI for one thread; replace MPI_Init with MPI_Init_thread(&argc, &argv, "
                "MPI_THREAD_SERIALIZED, &provided)"
              : "this MPI does not grant MPI_THREAD_SERIALIZED; use one that was built with thread support");
    }
    MPI_Comm_dup(MPI_COMM_WORLD, &world_);  // Keeps Tare's messages apart from the program's own.
    MPI_Comm_set_errhandler(world_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(world_, &rank_);
    MPI_Comm_size(world_, &ranks_);
  }

  int rank() const override { return rank_; }
  int ranks() const override { return ranks_; }

  void gather(const void* own, std::span<const std::int64_t> sizes, void* all,
              const Patience& patience) override {
    Requests requests;
    if (std::ranges::count(sizes, sizes[0]) == ranks_ && sizes[0] <= static_cast<std::int64_t>(piece_bytes)) {
      const auto bytes = static_cast<int>(sizes[0]);
      MPI_Iallgather(own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, world_, &requests.emplace_back());
    } else {
      auto* next = static_cast<std::byte*>(all);
      for (int peer = 0; peer < ranks_; next += sizes[peer++])
        start_swap(peer, {static_cast<const std::byte*>(own), static_cast<std::size_t>(sizes[rank_])},
                   {next, static_cast<std::size_t>(sizes[peer])}, requests);
    }
    wait_for(requests, world_, patience);
  }

  void run(const Collective& collective, const Communicator::Operands& operands,
           const Patience& patience) override {
    const auto* in = static_cast<const std::byte*>(operands.input);
    auto* out = static_cast<std::byte*>(operands.output);
    const std::size_t part = collective.part_bytes();
    const auto each = static_cast<int>(size_of(collective.dtype));
    MPI_Datatype type = summed_type(collective.dtype);
    if (collective.kind == Kind::all_gather)
      return gather(in, std::vector<std::int64_t>(ranks_, static_cast<std::int64_t>(part)), out, patience);

    Requests requests;
    if (collective.kind == Kind::all_reduce) {
      in_pieces(part, [&](std::size_t at, int bytes) {
        MPI_Iallreduce(MPI_IN_PLACE, out + at, bytes / each, type, MPI_SUM, world_, &requests.emplace_back());
      });
    } else if (collective.kind == Kind::broadcast) {
      in_pieces(part, [&](std::size_t at, int bytes) {
        MPI_Ibcast(out + at, bytes, MPI_BYTE, collective.root, world_, &requests.emplace_back());
      });
    }
    for (int peer = 0; peer < ranks_; ++peer) {
      if (collective.kind == Kind::reduce_scatter) {
        in_pieces(part, [&](std::size_t at, int bytes) {
          MPI_Ireduce(in + peer * part + at, out + at, bytes / each, type, MPI_SUM, peer, world_,
                      &requests.emplace_back());
        });
      } else if (collective.kind == Kind::all_to_all) {
        start_swap(peer, {in + peer * part, operands.bytes_to(peer, collective)},
                   {out + peer * part, operands.bytes_from(peer, collective)}, requests);
      }
      for (std::size_t i = 0; i < collective.counts.size(); ++i)
        start_on_parts(collective, operands, i, peer, requests);
    }
    wait_for(requests, world_, patience);
  }

  // MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF. So an attribute's delete callback runs
  // whether Tare or the program finalises MPI.
  void at_end(void (*farewell)()) override {
    const auto call = [](MPI_Comm, int, void* function, void*) {
      reinterpret_cast<void (*)()>(function)();
      return MPI_SUCCESS;
    };
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, call, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, reinterpret_cast<void*>(farewell));
  }

 private:
  static void finalize() {
    int has_ended = 0;
    MPI_Finalized(&has_ended);
    if (has_ended == 0) MPI_Finalize();
  }

  /// Starts the transfers of a sharded collective for tensor `i` and one peer.
  void start_on_parts(const Collective& collective, const Communicator::Operands& operands, std::size_t i,
                      int peer, Requests& requests) {
    const std::size_t each = size_of(collective.dtype);
    const auto part_of = [&](void* whole, int owner) {
      const Shard part = owned_part(collective.counts[i], owner, ranks_);
      return std::span(static_cast<std::byte*>(whole) + part.first * each, part.count * each);
    };
    if (collective.kind == Kind::gather_parts) {
      const auto sent = part_of(operands.inputs[i], rank_), received = part_of(operands.outputs[i], peer);
      if (sent.data() != received.data()) start_swap(peer, sent, received, requests);
      return;
    }
    const auto terms = part_of(operands.inputs[i], peer);
    auto* sums = static_cast<std::byte*>(operands.outputs[i]);
    in_pieces(terms.size(), [&](std::size_t at, int bytes) {
      MPI_Ireduce(peer == rank_ && terms.data() == sums ? MPI_IN_PLACE : &terms[at],
                  peer == rank_ ? sums + at : nullptr, bytes / static_cast<int>(each),
                  summed_type(collective.dtype), MPI_SUM, peer, world_, &requests.emplace_back());
    });
  }

  void start_swap(int peer, std::span<const std::byte> sent, std::span<std::byte> received,
                  Requests& requests) {
    in_pieces(received.size(), [&](std::size_t at, int bytes) {
      MPI_Irecv(&received[at], bytes, MPI_BYTE, peer, data_tag, world_, &requests.emplace_back());
    });
    in_pieces(sent.size(), [&](std::size_t at, int bytes) {
      MPI_Isend(&sent[at], bytes, MPI_BYTE, peer, data_tag, world_, &requests.emplace_back());
    });
  }

  MPI_Comm world_ = MPI_COMM_NULL;
  int rank_ = 0, ranks_ = 1;
};

}  // namespace
}  // namespace tare::distributed

extern "C" tare::Transport* tare_transport() {
  static auto* one = new tare::distributed::Mpi;
  return one;
}
