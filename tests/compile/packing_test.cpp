#include <algorithm>
#include <random>

#include "program/packing.h"
#include "support/expect.h"

namespace tare::test {
namespace {

TEST(Packing, BlocksThatLiveTogetherNeverOverlap) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    std::vector<LiveBlock> blocks(1 + random() % 80);
    std::vector<std::size_t> alive(120);
    for (LiveBlock& block : blocks) {
      const auto first = static_cast<int>(random() % 60);
      block = {1 + random() % 50, first, first + static_cast<int>(random() % (1 + round / 2))};
      for (int time = block.first; time <= block.last; ++time) alive[time] += block.bytes;
    }
    const Packing packing = pack(blocks);
    EXPECT_EQ(packing.least_bytes, std::ranges::max(alive));
    for (std::size_t a = 0; a < blocks.size(); ++a) {
      ASSERT_LE(packing.offsets[a] + blocks[a].bytes, packing.bytes);
      for (std::size_t b = 0; b < a; ++b) {
        ASSERT_TRUE(blocks[a].last < blocks[b].first || blocks[b].last < blocks[a].first ||
                    packing.offsets[a] + blocks[a].bytes <= packing.offsets[b] ||
                    packing.offsets[b] + blocks[b].bytes <= packing.offsets[a])
            << "round " << round;
      }
    }
  }
}

}  // namespace
}  // namespace tare::test
