// When linked into the other suites, this makes the real cuDNN plan every convolution that they run, for the
// card that TARE_CARD describes. The current test fails if cuDNN refuses a descriptor or has no engine.
#include <atomic>

#include "conv/cpu.h"
#include "cuda/described_card.h"
#include "support/expect.h"

namespace tare::test {
namespace {

class OfflinePlans : public testing::Environment {
  static std::unique_ptr<Kernel> plan_then_prepare(const Op& op, const Signature& signature) {
    EXPECT_TRUE(offline_plan(static_cast<const Convolution&>(op), signature))
        << op.settings() << " of " << to_string(signature.inputs[0].shape);
    ++plans;
    return cpu_convolution(op, signature);
  }

  void SetUp() override {
    const KernelRegistration replaces(typeid(Convolution), DeviceType::cpu, plan_then_prepare,
                                      {.cached = true});
  }

  void TearDown() override {
    std::cout << "cuDNN " << cudnnGetVersion() << " planned " << plans << " convolutions\n";
    EXPECT_GT(plans, 0);
  }

  static inline std::atomic<int> plans = 0;
};

const testing::Environment* const offline_plans = testing::AddGlobalTestEnvironment(new OfflinePlans);

}  // namespace
}  // namespace tare::test
