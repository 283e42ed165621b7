// Shows how to add your own op without changing the library: a cube root, with a CPU kernel and a gradient.
// It works both eagerly and in compiled steps. custom_op.cu adds the CUDA kernel.
#include "custom_op.h"

#include <tare/tare.h>

#include <cmath>
#include <iostream>

using namespace tare;

Specs CubeRoot::infer(const Specs& inputs) const {
  if (inputs[0].dtype != float32)
    throw TypeError("cube_root: got " + to_string(inputs[0].dtype) + ", expected float32");
  return {TensorSpec::dense(inputs[0].shape, float32)};
}

Backward CubeRoot::gradient(const Tensors& /*inputs*/, const Tensors& outputs) const {
  return [y = Saved(outputs[0])](const Tensors& g) { return Tensors{g[0] / (3 * square(y.get()))}; };
}

namespace {

struct CubeRootOnCpu : Kernel {
  CubeRootOnCpu(const CubeRoot& /*op*/, const Signature& signature)
      : count(signature.inputs[0].shape.elements()) {}
  void run(const Launch& launch) const override {
    for (std::int64_t i = 0; i < count; ++i) launch.out<float>()[i] = std::cbrt(launch.in<float>(0)[i]);
  }
  std::int64_t count;
};

const KernelFor<CubeRoot, CubeRootOnCpu> registration(DeviceType::cpu);

Tensor cube_root(const Tensor& x) { return dispatch(CubeRoot(), {x})[0]; }

}  // namespace

int main() {
  const Tensor x = Tensor::from({1.0F, 8.0F, -27.0F}).to(default_device()).set_requires_grad();
  const auto value_and_slope = compile([&] {
    const Tensor y = cube_root(x);
    return Tensors{y.detach(), grad(sum(y), {x})[0].detach()};
  });
  for (const Tensor& result : value_and_slope()) std::cout << result << '\n';
}
