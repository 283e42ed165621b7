// Moves data between the replicas of a group: through shared memory on the CPU, by NCCL on GPUs.
#pragma once

#include <tare/core/dtype.h>
#include <tare/core/error.h>
#include <tare/core/status.h>

#include "replica/meeting.h"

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
  };

  std::size_t part_bytes() const { return static_cast<std::size_t>(count) * size_of(dtype); }

  Kind kind;
  DType dtype;  ///< Sums take float32, float64 or int64, and give the same bits on all replicas.
  std::int64_t count;
  int root;
  std::string description;  ///< All of the above in words, to compare and to report.
};

/// Each replica's thread makes the calls that take its index. The thread that supervises them makes the rest.
class Communicator {
 public:
  struct Operands {
    const void* input;
    void* output;
    Status* status;
  };

  virtual ~Communicator() = default;

  /// Once, before the first collective.
  virtual void connect(int /*replica*/) {}
  /// Meets the other replicas, and starts `collective` after what the device has queued so far. Later work
  /// may overlap with it, and must not touch its operands before finish().
  virtual void start(int replica, const Collective& collective, const Operands& operands) = 0;
  /// Work that the device is given from now on follows all that were started. The host does not wait.
  virtual void finish(int /*replica*/) {}

  /// If it is broken for good: why.
  virtual std::optional<ReplicaError> failure() { return std::nullopt; }
  /// A device that others are waiting for. To be asked regularly.
  virtual std::optional<Delay> delay() { return std::nullopt; }
  /// Ends all collectives that are under way, so that no step that lost one commits. Nothing starts again.
  virtual void abort() {}
};

}  // namespace tare
