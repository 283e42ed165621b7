#pragma once

#include <utility>

#include "conv/op.h"
#include "dispatch/registry.h"
#include "workloads.h"

namespace tare::test {

struct Problem {
  Convolution op;
  Signature signature;
};

/// Returns the distinct convolutions in a training step on the default device. It only plans the step, and
/// runs nothing.
inline std::vector<Problem> convolutions_of(const Workload& workload, PrecisionPolicy precision) {
  struct Idle : Kernel {
    void run(const Launch& /*launch*/) const override {}
  };
  static std::vector<Problem> problems;
  const auto note = [](const Op& op, const Signature& signature) -> std::unique_ptr<Kernel> {
    problems.push_back({static_cast<const Convolution&>(op), signature});
    problems.back().signature.inputs.resize(2);  // Only the CPU takes a bias.
    return std::make_unique<Idle>();
  };
  const KernelRegistration replaces(typeid(Convolution), default_device().type, note, {.cached = true});
  forget_kernels(default_device());
  workload.build({.batch = workload.batch, .memory = {.fit = false}, .precision = precision}).plan({});
  return std::exchange(problems, {});
}

}  // namespace tare::test
