// Linked with the other suites, this has the real cuDNN plan every convolution that they run, for the card
// that TARE_CARD describes. A descriptor that cuDNN refuses, or a problem without an engine, fails the test
// at hand.
#include <atomic>
#include <fstream>
#include <iterator>

#include "conv/cpu.h"
#include "dispatch/registry.h"
#include "libraries/convolution_plan.h"
#include "runtime/environment.h"
#include "support/expect.h"

namespace tare::test {
namespace {

cuda::Descriptor described_card() {
  std::ifstream file(environment("TARE_CARD").value());
  const std::string json(std::istreambuf_iterator<char>(file), {});
  return cuda::Descriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
      .set(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, json.size(), json.data())
      .finalize();
}

class OfflinePlans : public testing::Environment {
  static std::unique_ptr<Kernel> plan_then_prepare(const Op& op, const Signature& signature) {
    static const auto* card = new cuda::Descriptor(described_card());
    const auto& convolution = static_cast<const Convolution&>(op);
    const auto even = cuda::evenly_padded(convolution);
    const Specs outputs = even ? even->infer(signature.inputs) : signature.outputs;
    cuda::plan_convolution(even.value_or(convolution), {signature.device, signature.inputs, outputs}, *card);
    ++plans;
    return prepare_widened(cpu_convolution, Widen::halves, op, signature);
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
