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

/// What all replicas must agree on. A part is `count` elements, and there are n replicas.
struct Collective {
  enum class Kind : std::uint8_t {
    all_reduce,      ///< One part, in place, becomes the sum of all.
    broadcast,       ///< One part, in place, becomes that of `root`.
    all_gather,      ///< One part -> n parts, one from each replica.
    reduce_scatter,  ///< n parts -> the sum of all replicas' part for this one.
    all_to_all,      ///< n parts, one for each replica -> n parts, one from each.
    barrier,  ///< No data. A fault in the status word of any replica is marked in those of all, so that all
              ///< skip their commit.
    // These take several tensors at once. See Note [Sharded updates].
    sum_parts,     ///< Each whole -> the sum of this replica's part of it. The whole is spoiled.
    gather_parts,  ///< Each whole -> the same with each part from its owner. It may be in place.
  };

  std::size_t part_bytes() const { return static_cast<std::size_t>(count) * size_of(dtype); }

  Kind kind;
  DType dtype;  ///< Sums take float32, float64 or int64, and give the same bits on all replicas.
  std::int64_t count;
  int root;
  std::string description;                ///< All of the above in words, to compare and to report.
  std::size_t row_bytes = 0;              ///< Of an all_to_all whose parts are only partly filled.
  std::vector<std::int64_t> counts = {};  ///< The elements of each whole, in place of `count`.
};

/// Each replica's thread makes the calls that take its local rank. The thread that supervises them makes the
/// rest.
class Communicator {
 public:
  struct Operands {
    /// Of an all_to_all: how much moves, from the start of a part.
    std::size_t bytes_to(int peer, const Collective& collective) const {
      return bytes(sent, peer, collective);
    }
    std::size_t bytes_from(int peer, const Collective& collective) const {
      return bytes(received, peer, collective);
    }

    const void* input;
    void* output;
    StatusWord* status;
    /// On the host: the rows for each peer, and from each. If null, the parts are full.
    const std::int64_t *sent = nullptr, *received = nullptr;
    std::span<void* const> inputs = {}, outputs = {};  ///< For a collective with `counts`.

   private:
    static std::size_t bytes(const std::int64_t* rows, int peer, const Collective& collective) {
      const std::size_t most = collective.part_bytes();  // An abort may have left any numbers.
      return rows != nullptr ? std::min(static_cast<std::size_t>(rows[peer]) * collective.row_bytes, most)
                             : most;
    }
  };

  virtual ~Communicator() = default;

  /// Once, before the first collective.
  virtual void connect(int /*local_rank*/) {}
  /// Meets the other replicas, and starts `collective` after what the device has queued so far. Later work
  /// may overlap with it, and must not touch its operands before finish().
  virtual void start(int local_rank, const Collective& collective, const Operands& operands) = 0;
  /// Work that the device is given from now on follows all that were started. The host does not wait.
  virtual void finish(int /*local_rank*/) {}

  /// If it is broken for good: why.
  virtual std::optional<ReplicaError> failure() { return std::nullopt; }
  /// A device that others are waiting for. To be asked regularly.
  virtual std::optional<Delay> delay() { return std::nullopt; }
  /// Ends all collectives that are under way, so that no step that lost one commits. Nothing starts again.
  virtual void abort() {}
};

}  // namespace tare
