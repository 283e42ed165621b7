// Each device has one caching allocator. It can be capped, inspected and emptied at any time.
//
//   memory::set_limit(256_MiB);
//   try {
//     trainer.fit(data);
//   } catch (const OutOfMemory& error) {   // says who holds the memory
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

/// A share of a device's total memory, above 0 and at most 1.
class TARE_API Fraction {
 public:
  explicit Fraction(double value);
  double value() const { return value_; }

 private:
  double value_;
};

struct Unlimited {};
inline constexpr Unlimited unlimited;
using Limit = std::variant<Unlimited, Bytes, Fraction>;

/// Reads "512MiB", "2 GB", "1048576", "0.5", "50%" or "none", as TARE_MEMORY_LIMIT is read.
TARE_API Limit parse_limit(std::string_view text);

/// Caps the pages that each device's allocator may hold, releasing cached ones at once if need be.
/// A cap below what is live is a ValueError, and changes nothing.
TARE_API void set_limit(const Limit& limit);
TARE_API void set_limit(Device device, const Limit& limit);

struct Stats {
  Bytes live = {};      ///< In tensors and workspaces.
  Bytes peak = {};      ///< The most that was live since reset_peak().
  Bytes reserved = {};  ///< Taken from the system. This is what the cap counts.
  Bytes cached = {};    ///< Reserved, but not live.
  std::optional<Bytes> limit = {};
  std::size_t allocations = 0;  ///< Requests served so far.
  Bytes data = {};  ///< CPU only: data sets and their batches, which are outside all of the above.
};

TARE_API Stats stats(Device device = default_device());
TARE_API void reset_peak(Device device = default_device());

/// Returns every page without live data to the system, on all devices in use or on one. That includes the
/// arenas of compiled steps that are not running.
TARE_API void release_cache();
TARE_API void release_cache(Device device);

enum class Kind : std::uint8_t {
  tensor,  ///< Made outside any layer.
  parameter,
  gradient,
  optimizer_state,
  activation,
  workspace,
  input,
  data,
  arena,  ///< All intermediates and workspaces of a compiled step.
};
TARE_API std::string to_string(Kind kind);

struct Owner {
  std::string layer = {};  ///< Empty outside a model.
  Kind kind = Kind::tensor;
  Bytes bytes = {};
  std::vector<Owner> parts = {};  ///< Of an arena: what its last step holds at its fullest, largest first.
};

/// Who holds the live bytes, largest first.
TARE_API std::vector<Owner> owners(Device device = default_device());
/// A line for each.
TARE_API std::ostream& operator<<(std::ostream& out, const std::vector<Owner>& owners);

/// A limit of its own, on each device, for one of several models in a process. What it counts also counts
/// towards the budget that it lies within, and towards the cap. It is a handle: copies share the account.
///
///   nn::Trainer trainer(model, nn::Adam(), nn::mse, {.memory = {.budget = 2_GiB}});
class TARE_API Budget {
 public:
  Budget(Bytes limit);
  Budget(Bytes limit, const Budget& within);

  /// A limit below what is live is a ValueError, and changes nothing.
  void set_limit(Bytes limit) const;
  /// Budgets count bytes rather than pages, so nothing is cached.
  Stats stats(Device device = default_device()) const;
  std::vector<Owner> owners(Device device = default_device()) const;

 private:
  friend class tare::Account;
  std::shared_ptr<Account> account_;
};

/// While one exists, what this thread and its replicas allocate is charged to `budget`, until it is freed.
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

/// The state of an allocator when it had to refuse a request.
struct Shortage {
  Device device = {};
  Bytes request = {};
  Stats stats = {};
  std::vector<Owner> owners = {};
  /// If the request was for the arena of a compiled step: what that holds at its fullest, largest first.
  std::vector<Owner> request_parts = {};
  bool is_of_budget = false;  ///< A Budget refused, and the figures are its own.
  /// If Trainer found no way to fit a step: the smallest cap or budget with which it would.
  std::optional<Bytes> smallest_limit = {};
};

}  // namespace memory

/// The cap, a budget or the system refused a request. The device stays usable.
class TARE_API OutOfMemory : public Error {
 public:
  explicit OutOfMemory(memory::Shortage shortage);
  OutOfMemory(memory::Shortage shortage, const std::string& message);
  const memory::Shortage& shortage() const { return *shortage_; }

 private:
  std::shared_ptr<const memory::Shortage> shortage_;  // Shared, since copying an exception must not throw.
};

}  // namespace tare
