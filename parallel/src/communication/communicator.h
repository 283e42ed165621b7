// Moves data between the replicas of a group: through shared memory or by MPI on the CPU, by NCCL on GPUs.
#pragma once

#include <tare/core/dtype.h>
#include <tare/core/error.h>
#include <tare/core/status.h>

#include <algorithm>
#include <span>

#include "communication/parts.h"
#include "communication/rendezvous.h"

namespace tare {

/// The description of a collective, on which all replicas must agree. Below, a part is `count` elements, and
/// n is the number of replicas.
struct Collective {
  enum class Kind : std::uint8_t {
    all_reduce,      ///< Replaces one part, in place, with its sum over all replicas.
    broadcast,       ///< Replaces one part, in place, with the part that `root` has.
    all_gather,      ///< One part -> n parts, one from each replica.
    reduce_scatter,  ///< n parts -> this replica's part, summed over all replicas.
    all_to_all,      ///< n parts, one for each replica -> n parts, one from each.
    /// Moves no data. If any replica's status word holds an error, it marks every replica's word, so that
    /// all replicas skip their commit.
    barrier,
    // The next two take several whole tensors at once. See Note [Sharded updates].
    sum_parts,     ///< Each tensor -> this replica's part of its sum. The inputs are overwritten.
    gather_parts,  ///< Each tensor -> the tensor with every part taken from its owner. It may run in place.
  };

  std::size_t part_bytes() const { return static_cast<std::size_t>(count) * size_of(dtype); }

  Kind kind;
  DType dtype;  ///< Sums take float32, float64 or int64, and give the same bits on all replicas.
  std::int64_t count;
  int root;
  std::string description;    ///< The fields above as text, for comparing replicas and for error messages.
  std::size_t row_bytes = 0;  ///< The size of a row, for an all_to_all whose parts are only partly filled.
  /// For sum_parts and gather_parts, the elements of each tensor. It replaces `count`.
  std::vector<std::int64_t> counts = {};
};

/// Runs collectives. Each replica's thread calls the methods that take its local rank, and the supervising
/// thread calls the others.
class Communicator {
 public:
  struct Operands {
    /// For an all_to_all, these return the bytes sent to or received from `peer`, at the start of its part.
    std::size_t bytes_to(int peer, const Collective& collective) const {
      return bytes(sent, peer, collective);
    }
    std::size_t bytes_from(int peer, const Collective& collective) const {
      return bytes(received, peer, collective);
    }

    const void* input;
    void* output;
    StatusWord* status;
    /// Host arrays with the number of rows to send to and receive from each peer. If they are null, the parts
    /// are full.
    const std::int64_t *sent = nullptr, *received = nullptr;
    std::span<void* const> inputs = {}, outputs = {};  ///< For a collective with `counts`.

   private:
    static std::size_t bytes(const std::int64_t* rows, int peer, const Collective& collective) {
      const std::size_t most = collective.part_bytes();  // After an abort, `rows` may hold garbage.
      return rows != nullptr ? std::min(static_cast<std::size_t>(rows[peer]) * collective.row_bytes, most)
                             : most;
    }
  };

  virtual ~Communicator() = default;

  /// Called once, before the first collective.
  virtual void connect(int /*local_rank*/) {}
  /// Waits for the other replicas, and starts `collective` after the work that the device has queued so far.
  /// Later work may overlap the collective, and must not touch its operands before finish().
  virtual void start(int local_rank, const Collective& collective, const Operands& operands) = 0;
  /// Makes later work on the device wait for all collectives that have been started. The host does not wait.
  virtual void finish(int /*local_rank*/) {}

  /// Returns the reason if the communicator is permanently broken.
  virtual std::optional<ReplicaError> failure() { return std::nullopt; }
  /// Returns a replica whose device the others are waiting for, if there is one. Poll it regularly.
  virtual std::optional<Delay> delay() { return std::nullopt; }
  /// Aborts all running collectives, so that no step with an unfinished collective commits its update. No
  /// collective can be started afterwards.
  virtual void abort() {}
};

}  // namespace tare
