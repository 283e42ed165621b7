// What carries bytes between the processes of a job. The MPI back end, a separate library, exports one
// through `tare_transport`.
#pragma once

#include <span>

#include "communication/communicator.h"

namespace tare {

/// All ranks make the same calls, and each returns when its result is there. One that waits too long ends the
/// job, naming the ranks that have not come.
class Transport {
 public:
  struct Patience {
    std::chrono::duration<double> timeout;
    std::string_view waiting_at;
    bool may_sleep = false;  ///< Not while much data moves, which it does only during calls.
  };

  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int ranks() const = 0;
  /// Lays each rank's `own`, of `sizes[rank]` bytes, end to end in `all`.
  virtual void gather(const void* own, std::span<const std::int64_t> sizes, void* all,
                      const Patience& patience) = 0;
  /// On host memory.
  virtual void run(const Collective& collective, const Communicator::Operands& operands,
                   const Patience& patience) = 0;
  /// `farewell` is called when the program ends, while all of the above still work.
  virtual void at_end(void (*farewell)()) = 0;
};

}  // namespace tare
