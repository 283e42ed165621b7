// The memory that some steps need on a device, compared with its limit.
#pragma once

#include <set>

#include "device/headroom.h"
#include "planning/replica_plan.h"

namespace tare::nn {

/// A job planned with one particular strategy.
struct Candidate {
  FittingStrategy strategy;
  std::vector<ReplicaPlan> plans;  ///< For each replica.
};

struct Demand {
  /// Computes the demand of `steps`, which share their arenas, while the persistent tensors of the steps in
  /// `beside` are live too. The demand is compared with whichever of `ceilings` leaves the least headroom.
  /// The blocks in `replaced` count as free, because the first step frees them.
  Demand(Device device, const std::vector<Ceiling>& ceilings, std::span<const Candidate> steps,
         std::span<const Candidate* const> beside, const std::set<std::shared_ptr<Storage>>& replaced);

  bool fits() const { return required <= ceiling.limit; }
  /// Returns the bytes over the limit, which are negative if there is headroom.
  double excess() const {
    return static_cast<double>(required.count()) - static_cast<double>(ceiling.limit.count());
  }
  std::size_t peak_bytes() const { return persistent_bytes + temporary_bytes; }

  Device device;
  std::set<std::shared_ptr<Storage>> persistent;
  std::size_t persistent_bytes = 0, temporary_bytes = 0;
  std::size_t gradient_bytes = 0;  ///< A part of `temporary_bytes`.
  Ceiling ceiling = {};
  Bytes required;
  Bytes page_slack;   ///< The part of `required` that depends on how blocks fall into pages.
  Bytes other_bytes;  ///< Live memory that counts towards the limit, but is not used by these steps.
};

/// Returns whether `block` is existing weights or optimizer state outside any budget. Such a block joins a
/// budget at the first step that the budget covers.
bool joins_budget(const Storage& block);

}  // namespace tare::nn
