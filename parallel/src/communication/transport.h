// The interface that carries bytes between the processes of a job. The MPI back end, a separate library,
// exports an implementation through `tare_transport`.
#pragma once

#include <span>

#include "communication/communicator.h"

namespace tare {

/// All ranks must make the same calls, and each call blocks until its result is ready. A call that times out
/// ends the job, and names the ranks that did not arrive.
class Transport {
 public:
  struct Patience {
    std::chrono::duration<double> timeout;
    std::string_view waiting_at;
    /// Leave this false for large transfers, which progress only while the rank polls.
    bool may_sleep = false;
  };

  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int ranks() const = 0;
  /// Concatenates each rank's `own`, which has `sizes[rank]` bytes, into `all`.
  virtual void gather(const void* own, std::span<const std::int64_t> sizes, void* all,
                      const Patience& patience) = 0;
  /// Runs a collective on host memory.
  virtual void run(const Collective& collective, const Communicator::Operands& operands,
                   const Patience& patience) = 0;
  /// Registers `farewell` to be called when the program ends, while the transport still works.
  virtual void at_end(void (*farewell)()) = 0;
};

}  // namespace tare
