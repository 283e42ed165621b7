// The CPU throws as soon as a status word is set, so these kernels never meet one.
#include "common/cpu.h"

#include <algorithm>
#include <numeric>
#include "update/op.h"

namespace tare {
namespace {

class UpdateOnCpu final : public Kernel {
 public:
  UpdateOnCpu(const Update& op, const Signature& signature)
      : rule_(op.rule), dtype_(signature.inputs[0].dtype), ends_(op.sizes(signature)) {
    std::partial_sum(ends_.begin(), ends_.end(), ends_.begin());
  }

  void run(const Launch& launch) const override {
    parallel_for(ends_.back(), 1 + rule_.slots(), [&](std::int64_t first, std::int64_t last) {
      for (std::size_t i = 0; i < ends_.size(); ++i) {
        const std::int64_t begin = i == 0 ? 0 : ends_[i - 1];
        if (begin < last && first < ends_[i])
          update(launch, i, std::max(first, begin) - begin, std::min(last, ends_[i]) - begin);
      }
    });
  }

 private:
  void update(const Launch& launch, std::size_t parameter, std::int64_t first, std::int64_t last) const {
    with_real_type(dtype_, [&]<class T>(T) {
      using enum UpdateRule::Kind;
      const Stepper<T> stepper(rule_, UpdateOperands<T>::of(launch, rule_, parameter));
      switch (rule_.kind) {
        case sgd: return apply<sgd>(stepper, first, last);
        case momentum: return apply<momentum>(stepper, first, last);
        case nesterov: return apply<nesterov>(stepper, first, last);
        case adam: return apply<adam>(stepper, first, last);
      }
    });
  }

  // With the kind fixed, and constants in a copy that no store can reach, the loop vectorises.
  template <UpdateRule::Kind kind, class T>
  static void apply(const Stepper<T> stepper, std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) stepper.apply(kind, i);
  }

  UpdateRule rule_;
  DType dtype_;
  std::vector<std::int64_t> ends_;  // Of the parameters, laid end to end.
};

struct IncrementOnCpu final : Kernel {
  IncrementOnCpu(const Increment& /*op*/, const Signature& /*signature*/) {}
  void run(const Launch& launch) const override { ++*launch.out<std::int64_t>(); }
};

const KernelFor<Update, UpdateOnCpu> update_registration(DeviceType::cpu);
const KernelFor<Increment, IncrementOnCpu> increment_registration(DeviceType::cpu);

}  // namespace
}  // namespace tare
