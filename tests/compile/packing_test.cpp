#include <algorithm>
#include <random>

#include "program/packing.h"
#include "support/expect.h"

namespace tare::test {
namespace {

TEST(Packing, BlocksThatLiveTogetherNeverOverlap) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    std::vector<Tenant> tenants(1 + random() % 80);
    std::vector<std::size_t> alive(120);
    for (Tenant& tenant : tenants) {
      const auto first = static_cast<int>(random() % 60);
      tenant = {1 + random() % 50, first, first + static_cast<int>(random() % (1 + round / 2))};
      for (int time = tenant.first; time <= tenant.last; ++time) alive[time] += tenant.bytes;
    }
    const Packing packing = pack(tenants);
    EXPECT_EQ(packing.least_bytes, std::ranges::max(alive));
    for (std::size_t a = 0; a < tenants.size(); ++a) {
      ASSERT_LE(packing.offsets[a] + tenants[a].bytes, packing.bytes);
      for (std::size_t b = 0; b < a; ++b) {
        ASSERT_TRUE(tenants[a].last < tenants[b].first || tenants[b].last < tenants[a].first ||
                    packing.offsets[a] + tenants[a].bytes <= packing.offsets[b] ||
                    packing.offsets[b] + tenants[b].bytes <= packing.offsets[a])
            << "round " << round;
      }
    }
  }
}

}  // namespace
}  // namespace tare::test
