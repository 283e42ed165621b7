#include "common/cpu.h"
#include "replicas/routing.h"

namespace tare {
namespace {

template <class Step>
class RoutingOnCpu final : public Kernel {
 public:
  RoutingOnCpu(const Routing<Step>& op, const Signature& /*signature*/) : step_(op.step) {}

  void run(const Launch& launch) const override {
    const RoutingOperands operands = RoutingOperands::of(launch);
    const auto note = [&](std::int64_t value, std::int64_t limit) { report(launch.status, value, limit); };
    parallel_for(step_.tasks(), 16, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t task = first; task < last; ++task) step_(task, operands, note);
    });
  }

 private:
  Step step_;
};

template <class Step>
using Registration = KernelFor<Routing<Step>, RoutingOnCpu<Step>>;
const Registration<RowKeys> keys_registration(DeviceType::cpu);
const Registration<PartStarts> starts_registration(DeviceType::cpu);
const Registration<RowRequests> requests_registration(DeviceType::cpu);

}  // namespace
}  // namespace tare
