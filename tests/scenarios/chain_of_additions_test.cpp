#include "support/expect.h"

namespace tare::test {
namespace {

TEST(Scenario, AThousandAdditionsAndASumAreOnePassOverMemory) {
  const auto chain = compile([](Tensor z, const Tensor& x) {
    for (int i = 0; i < 1000; ++i) z = z + x;
    return sum(z);
  });
  // At 2^24, a float no longer changes when 1 is added. So this tells 1,000 additions from one
  // multiplication.
  const Tensor start = tensor({0x1p24 - 600, 0});
  EXPECT_EQ(chain(start, ones({2})).item<double>(), 0x1p24 + 1000);

  constexpr std::int64_t elements = 100'000;
  EXPECT_EQ(chain(zeros({elements}), full({elements}, 0.5)).item<double>(), 500.0 * elements);
  const RecordingInfo info = chain.recordings().at(0);
  EXPECT_EQ(info.ops, 1001);
  EXPECT_EQ(info.kernels, 1);
  EXPECT_LT(info.arena_bytes, 4_KiB) << "no intermediate reaches memory";
}

}  // namespace
}  // namespace tare::test
