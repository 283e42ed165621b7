// The CPU throws as soon as a status word is set, so these kernels never meet one.
#include "common/cpu.h"

#include "update/op.h"

namespace tare {
namespace {

class UpdateOnCpu final : public Kernel {
 public:
  UpdateOnCpu(const Update& op, const Signature& signature) : rule_(op.rule), spec_(signature.inputs[0]) {}

  void run(const Launch& launch) const override {
    with_real_type(spec_.dtype, [&]<class T>(T) {
      const Stepper<T> stepper(rule_, UpdateOperands<T>::of(launch));
      parallel_for(spec_.shape.elements(), 1 + rule_.slots(), [&](std::int64_t first, std::int64_t last) {
        using enum UpdateRule::Kind;
        switch (rule_.kind) {
          case sgd: apply<sgd>(stepper, first, last); break;
          case momentum: apply<momentum>(stepper, first, last); break;
          case nesterov: apply<nesterov>(stepper, first, last); break;
          case adam: apply<adam>(stepper, first, last); break;
        }
      });
    });
  }

 private:
  // With the kind fixed, and constants in a copy that no store can reach, the loop vectorises.
  template <UpdateRule::Kind kind, class T>
  static void apply(const Stepper<T> stepper, std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) stepper.apply(kind, i);
  }

  UpdateRule rule_;
  TensorSpec spec_;
};

struct IncrementOnCpu final : Kernel {
  IncrementOnCpu(const Increment& /*op*/, const Signature& /*signature*/) {}
  void run(const Launch& launch) const override { ++*launch.out<std::int64_t>(); }
};

const KernelFor<Update, UpdateOnCpu> update_registration(DeviceType::cpu);
const KernelFor<Increment, IncrementOnCpu> increment_registration(DeviceType::cpu);

}  // namespace
}  // namespace tare
