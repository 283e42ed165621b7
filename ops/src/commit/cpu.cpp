// The CPU throws as soon as a status word is set, so these kernels never meet one.
#include <cmath>
#include <cstring>

#include "commit/finite.h"
#include "commit/op.h"

namespace tare {
namespace {

class CommitOnCpu final : public Kernel {
 public:
  CommitOnCpu(const Commit& /*op*/, const Signature& signature) : values_(signature.inputs) {}

  void run(const Launch& launch) const override {
    for (std::size_t i = 0; i < values_.size(); ++i)
      std::memmove(launch.outputs[i], launch.inputs[i], values_[i].bytes());
  }

 private:
  Specs values_;
};

class CheckFiniteOnCpu final : public Kernel {
 public:
  CheckFiniteOnCpu(const CheckFinite& /*op*/, const Signature& signature) : values_(signature.inputs[0]) {}

  void run(const Launch& launch) const override {
    const auto are_finite = [&](const auto* x) {
      return std::all_of(x, x + values_.shape.elements(), [](auto value) { return std::isfinite(value); });
    };
    if (!(values_.dtype == float32 ? are_finite(launch.in<float>(0)) : are_finite(launch.in<double>(0))))
      *launch.status.word = {launch.status.site, 0, status_not_finite};
  }

 private:
  TensorSpec values_;
};

const KernelFor<Commit, CommitOnCpu> commit(DeviceType::cpu);
const KernelFor<CheckFinite, CheckFiniteOnCpu> check_finite(DeviceType::cpu);

}  // namespace
}  // namespace tare
