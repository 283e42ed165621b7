// The CPU throws as soon as a status word is set, so this kernel never meets one.
#include <cstring>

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

const KernelFor<Commit, CommitOnCpu> registration(DeviceType::cpu);

}  // namespace
}  // namespace tare
