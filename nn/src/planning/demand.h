// What some steps together ask of a device, against what it has.
#pragma once

#include <set>

#include "device/headroom.h"
#include "planning/replica_plan.h"

namespace tare::nn {

/// A job with one choice of strategy.
struct Candidate {
  FittingStrategy strategy;
  std::vector<ReplicaPlan> plans;  ///< For each replica.
};

struct Demand {
  /// Of `steps`, which share their arenas, while all that `beside` keeps is there too. It is weighed against
  /// the one of `ceilings` that leaves the least headroom. Their first step frees the blocks that are
  /// `replaced`.
  Demand(Device device, const std::vector<Ceiling>& ceilings, std::span<const Candidate> steps,
         std::span<const Candidate* const> beside, const std::set<std::shared_ptr<Storage>>& replaced);

  bool fits() const { return required <= ceiling.limit; }
  /// Negative if there is headroom to spare.
  double excess() const {
    return static_cast<double>(required.count()) - static_cast<double>(ceiling.limit.count());
  }
  std::size_t peak_bytes() const { return lasting_bytes + passing_bytes; }

  Device device;
  std::set<std::shared_ptr<Storage>> lasting;
  std::size_t lasting_bytes = 0, passing_bytes = 0;
  std::size_t gradient_bytes = 0;  ///< A part of `passing_bytes`.
  Ceiling ceiling = {};
  Bytes required;
  Bytes doubt;        ///< The part of that which may not be needed, depending on where blocks fall in pages.
  Bytes other_bytes;  ///< Under the ceiling now, and no part of these steps.
};

/// Weights and state that exist come under a budget with the first step that it covers.
bool joins_budget(const Storage& block);

}  // namespace tare::nn
