#pragma once

#include "device/backend.h"
#include "support/models.h"

namespace tare::test {

/// On the CPU there are as many as are asked for.
inline bool can_have(int replicas) { return default_device().is_cpu() || replicas <= gpus().count; }

/// Those of `wanted` that the machine allows.
inline std::vector<int> replica_counts(std::vector<int> wanted = {1, 2, 3, 8}) {
  std::erase_if(wanted, std::not_fn(can_have));
  return wanted;
}

#define NEEDS_REPLICAS(count) \
  if (!::tare::test::can_have(count)) GTEST_SKIP() << "it needs " << (count) << " GPUs"

inline nn::Strategy mirrored(int replicas) { return distributed::MirroredStrategy({.replicas = replicas}); }

/// Every replica has the bits that the code outside sees.
inline testing::AssertionResult all_alike(const nn::Strategy& strategy, const nn::Module& model) {
  const std::vector<Values> each = strategy.run([&](const nn::Replica&) { return all_weights(model); });
  const auto odd =
      std::ranges::find_if(each, [outside = all_weights(model)](const Values& v) { return v != outside; });
  if (odd == each.end()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "replica " << odd - each.begin() << " has other weights";
}

inline Values all_scores(const nn::History& history) {
  Values all;
  for (const nn::Scores& scores : history.epochs) {
    for (const auto& [name, value] : scores.entries) all.push_back(value);
  }
  return all;
}

/// On all devices.
inline std::size_t live_bytes() {
  std::size_t bytes = memory::stats(Device::cpu()).data.count();
  for (Backend* device : open_backends()) bytes += device->allocator().stats().live.count();
  return bytes;
}

}  // namespace tare::test
