// Controls and inspects memory use. Each device has one caching allocator, which you can cap, inspect and
// empty at any time.
//
//   memory::set_limit(256_MiB);
//   try {
//     trainer.fit(data);
//   } catch (const OutOfMemory& error) {   // the message lists what holds the memory
//     memory::set_limit(memory::Fraction(0.5));
//   }
#pragma once

#include <tare/core/bytes.h>
#include <tare/core/device.h>
#include <tare/core/error.h>

#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tare {

class Account;

namespace memory {

/// A fraction of a device's total memory, for set_limit(). On a GPU, the cap is that share minus 1 GiB for
/// CUDA's own use, but at least half of the share.
class TARE_API Fraction {
 public:
  /// Throws a ValueError unless `value` is above 0 and at most 1.
  explicit Fraction(double value);
  double value() const { return value_; }

 private:
  double value_;
};

/// The type of `memory::unlimited`.
struct Unlimited {};
/// Pass this to set_limit() to remove a cap.
inline constexpr Unlimited unlimited;
/// A memory cap: `unlimited`, a size such as `2_GiB`, or a Fraction of the device's memory.
using Limit = std::variant<Unlimited, Bytes, Fraction>;

/// Parses a limit in the syntax of `TARE_MEMORY_LIMIT`, such as "512MiB", "2 GB", "1048576", "0.5", "50%" or
/// "none". KB, MB and GB are decimal units; KiB, MiB and GiB are binary. A number without a unit is a
/// fraction if it is at most 1, and otherwise a count of bytes. Throws a ValueError for other text.
TARE_API Limit parse_limit(std::string_view text);

/// Sets a hard cap on the memory of each device. The initial cap comes from `TARE_MEMORY_LIMIT`.
///
/// The cap counts the pages that the device's allocator has mapped, which are 64 KiB on the CPU and usually 2
/// MiB on a GPU. An allocation that would exceed the cap throws OutOfMemory. You can change the cap at any
/// time, and lowering it releases cached pages at once. If live tensors already occupy more than the new cap,
/// this throws a ValueError and keeps the old cap.
///
/// Caps and budgets do not count the following memory:
///
/// - Host memory that data sets read into and assemble batches in. Stats::data reports it. Tensors that you
///   create and pass to a data set count as usual.
/// - Mapped files, data set caches and pinned batches, which the input pipeline bounds separately.
/// - The temporary host memory of an initialiser, which is up to three times the size of one parameter.
/// - GPU buffers that receive prefetched batches, so that a copy can overlap a step. They hold two batches,
///   up to 512 MiB, or up to 16 MiB under a cap or budget. They are freed when `fit`, `evaluate` or `predict`
///   returns, and `.prefetch = false` turns them off.
/// - Pinned host memory for offloading, which a plan reports. A GPU that offloads to a folder also pins as
///   much memory as its staging buffers use.
/// - CUDA's context, library handles, NCCL's buffers and kernel code. The allocator leaves 1 GiB of a GPU
///   free for these.
/// - cuBLAS's workspace (32 MiB from Hopper on, otherwise 4 MiB) and 8 MiB of pinned host memory for uploads.
///   Both last until shutdown().
/// - Compiled programs and the planner's candidates, which are on the C++ heap. They use some tens of MiB for
///   a model of 30 transformer blocks.
/// - Scratch space for the CPU's matrix products and fused ops, which is at most about 1 MiB of each thread's
///   stack.
///
/// The few host tensors of a GPU step, such as sequence lengths, count towards the CPU's cap, and are not in
/// the GPU's plan.
TARE_API void set_limit(const Limit& limit);
/// Sets the cap of one device, and leaves the other devices' caps unchanged.
TARE_API void set_limit(Device device, const Limit& limit);

/// The memory use of a device or a Budget.
struct Stats {
  Bytes live = {};                  ///< Memory in use by tensors and kernel workspaces.
  Bytes peak = {};                  ///< The highest value of `live` since reset_peak().
  Bytes reserved = {};              ///< Memory obtained from the system. This is what the cap counts.
  Bytes cached = {};                ///< Memory that is reserved but not live.
  std::optional<Bytes> limit = {};  ///< The cap or budget, if there is one.
  std::size_t allocations = 0;      ///< The number of allocations so far.
  /// Host memory held by data sets and their batches, which the other figures leave out. It is zero for a
  /// GPU.
  Bytes data = {};
};

/// Returns the current memory use of `device`.
TARE_API Stats stats(Device device = default_device());
/// Resets the Stats::peak of `device` to the memory that is live now.
TARE_API void reset_peak(Device device = default_device());

/// Returns all cached memory to the system, on every device in use.
///
/// Destroying a tensor only returns its memory to Tare's cache. This call releases every page that holds no
/// live data, including the arenas of compiled steps that are not running. Idle arenas are also released by
/// set_limit(), and before an allocation would fail.
TARE_API void release_cache();
/// Returns the cached memory of one device to the system.
TARE_API void release_cache(Device device);

/// What a block of memory is used for.
enum class Kind : std::uint8_t {
  tensor,  ///< A tensor that was created outside any layer.
  parameter,
  gradient,
  optimizer_state,
  activation,
  workspace,
  input,  ///< The batch that a step is working on.
  data,   ///< Memory held by a data set.
  arena,  ///< The single block that holds all intermediates and workspaces of a compiled step.
};
/// Returns the name of `kind` as memory reports print it.
TARE_API std::string to_string(Kind kind);

/// The live memory of one kind that one layer holds.
struct Owner {
  std::string layer = {};  ///< The name of the layer. It is empty for memory that belongs to no layer.
  Kind kind = Kind::tensor;
  Bytes bytes = {};
  /// For an arena, a breakdown of what the last step held in it at its peak, largest first.
  std::vector<Owner> parts = {};
};

/// Returns the live memory of `device` by layer and kind, largest first.
TARE_API std::vector<Owner> owners(Device device = default_device());
/// Prints one line for each owner.
TARE_API std::ostream& operator<<(std::ostream& out, const std::vector<Owner>& owners);

/// A memory limit for one of several models in a process. The limit applies on each device separately. Budget
/// is a handle, so copies refer to the same budget.
///
/// Memory that is charged to a budget also counts towards any enclosing budget, and towards the device's cap.
/// A Trainer's budget covers everything that its steps hold, including weights that were created earlier.
///
/// A budget does not reserve memory. Models cannot starve each other as long as their budgets add up to less
/// than the cap.
///
///   nn::Trainer trainer(model, nn::Adam(), nn::mse, {.memory = {.budget = 2_GiB}});
class TARE_API Budget {
 public:
  /// Creates a budget of `limit` bytes on each device.
  Budget(Bytes limit);
  /// Creates a budget that is nested in `within`, so that an allocation must fit both.
  Budget(Bytes limit, const Budget& within);

  /// Changes the limit. If more than `limit` is already live, throws a ValueError and keeps the old limit.
  void set_limit(Bytes limit) const;
  /// Returns the budget's memory use on `device`. A budget counts bytes rather than pages, so Stats::cached
  /// is zero.
  Stats stats(Device device = default_device()) const;
  /// Returns the budget's live memory on `device` by layer and kind, largest first.
  std::vector<Owner> owners(Device device = default_device()) const;

 private:
  friend class tare::Account;
  std::shared_ptr<Account> account_;
};

/// Charges the allocations of the calling thread and its replicas to a Budget, until the end of the scope.
/// Each allocation stays charged until it is freed, even after the scope has ended.
class TARE_API BudgetScope {
 public:
  [[nodiscard]] explicit BudgetScope(const Budget& budget);
  ~BudgetScope();
  BudgetScope(const BudgetScope&) = delete;
  BudgetScope& operator=(const BudgetScope&) = delete;

 private:
  std::shared_ptr<Account> own_;
  Account* outer_;
};

/// The details of a failed allocation, as returned by OutOfMemory::shortage().
struct Shortage {
  Device device = {};
  Bytes request = {};              ///< The size of the allocation that failed.
  Stats stats = {};                ///< The memory use at that moment.
  std::vector<Owner> owners = {};  ///< What held the live memory, largest first.
  /// If the request was for the arena of a compiled step, a breakdown of what the arena holds at its peak,
  /// largest first.
  std::vector<Owner> request_parts = {};
  /// True if a Budget refused the request. `stats` and `owners` then describe that budget.
  bool is_of_budget = false;
  /// If a Trainer found no way to fit a step, the smallest cap or budget under which the step would fit.
  std::optional<Bytes> smallest_limit = {};
};

}  // namespace memory

/// Thrown when the cap, a Budget or the system refuses an allocation. The message lists the largest owners of
/// memory. The device stays usable, so you can catch the exception and continue.
class TARE_API OutOfMemory : public Error {
 public:
  explicit OutOfMemory(memory::Shortage shortage);
  OutOfMemory(memory::Shortage shortage, const std::string& message);
  /// Returns the figures behind the message.
  const memory::Shortage& shortage() const { return *shortage_; }

 private:
  std::shared_ptr<const memory::Shortage> shortage_;  // Shared, since copying an exception must not throw.
};

}  // namespace tare
