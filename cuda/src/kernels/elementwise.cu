// Element-wise work waits for memory, so one kernel per compute type serves every function, layout and stored
// type: the branches that choose among them go the same way in all threads. Contiguous float32 and 16-bit
// tensors have a path that takes four elements in one access.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>  // NOLINT(modernize-deprecated-headers): it puts the float overloads in the global namespace.

#include <unordered_map>

#include "common/checks.h"
#include "kernels/launch.cuh"
#include "tensor/elementwise.h"
#include "tensor/walk.h"

namespace tare::fn {

using ::ceil, ::cos, ::exp, ::expm1, ::floor, ::log, ::log1p, ::pow, ::rint, ::sin, ::sqrt, ::tanh;
using ::erf, ::fmod, ::lgamma;

template <class T>
TARE_PORTABLE T choose(bool condition, T a, T b) {
  return condition ? a : b;
}

}  // namespace tare::fn

#include "elementwise/convert.h"
#include "elementwise/functions.h"

namespace tare::cuda {
namespace {

#define TARE_ENUMERATOR(F) F,
enum class Function : std::uint8_t {
  TARE_NUMBER_FUNCTIONS(TARE_ENUMERATOR) TARE_REAL_FUNCTIONS(TARE_ENUMERATOR)
};
#undef TARE_ENUMERATOR

Function function_named(std::string_view name) {
#define TARE_ENTRY(F) {#F, Function::F},
  static const auto* table = new std::unordered_map<std::string_view, Function>{
      TARE_NUMBER_FUNCTIONS(TARE_ENTRY) TARE_REAL_FUNCTIONS(TARE_ENTRY)};
#undef TARE_ENTRY
  return table->at(name);
}

template <class F, class T>
__device__ T call(T a, T b, T c) {
  if constexpr (F::arity == 1) return F::apply(a);
  if constexpr (F::arity == 2) return F::apply(a, b);
  if constexpr (F::arity == 3) return F::apply(a, b, c);
}

template <class T>
__device__ __forceinline__ T evaluate(Function function, T a, T b, T c) {
#define TARE_CASE(F) \
  case Function::F: return call<fn::F>(a, b, c);
  if constexpr (std::is_floating_point_v<T>) {
    switch (function) {
      TARE_REAL_FUNCTIONS(TARE_CASE)
      default: break;
    }
  }
  switch (function) {
    TARE_NUMBER_FUNCTIONS(TARE_CASE)
    default: return a;
  }
#undef TARE_CASE
}

template <class T>
struct Operand {
  void* data = nullptr;  // Null for a constant, and for an operand that the function does not have.
  T constant = 0;
  DType dtype = float32;
  Walk walk;
};

template <class T>
struct Problem {
  Function function;
  std::int64_t count;
  Operand<T> a, b, c, result;
};

template <class T>
__device__ T load(const Operand<T>& x, std::int64_t position) {
  if (x.data == nullptr) return x.constant;
  const std::int64_t i = x.walk.offset_of(position);
  switch (x.dtype) {
    case float32: return convert<T>(static_cast<const float*>(x.data)[i]);
    case float64: return convert<T>(static_cast<const double*>(x.data)[i]);
    case bfloat16: return convert<T>(__bfloat162float(static_cast<const __nv_bfloat16*>(x.data)[i]));
    case float16: return convert<T>(__half2float(static_cast<const __half*>(x.data)[i]));
    case int32: return convert<T>(static_cast<const std::int32_t*>(x.data)[i]);
    case int64: return convert<T>(static_cast<const std::int64_t*>(x.data)[i]);
    default: return convert<T>(static_cast<const std::uint8_t*>(x.data)[i]);
  }
}

template <class T>
__device__ void store(const Operand<T>& y, std::int64_t position, T value) {
  const std::int64_t i = y.walk.offset_of(position);
  switch (y.dtype) {
    case float32: static_cast<float*>(y.data)[i] = convert<float>(value); break;
    case float64: static_cast<double*>(y.data)[i] = convert<double>(value); break;
    case bfloat16: static_cast<__nv_bfloat16*>(y.data)[i] = __float2bfloat16(convert<float>(value)); break;
    case float16: static_cast<__half*>(y.data)[i] = __float2half(convert<float>(value)); break;
    case int32: static_cast<std::int32_t*>(y.data)[i] = convert<std::int32_t>(value); break;
    case int64: static_cast<std::int64_t*>(y.data)[i] = convert<std::int64_t>(value); break;
    case uint8: static_cast<std::uint8_t*>(y.data)[i] = convert<std::uint8_t>(value); break;
    case boolean: static_cast<bool*>(y.data)[i] = convert<bool>(value); break;
  }
}

template <class T>
__global__ void any_layout(const __grid_constant__ Problem<T> p) {
  for (auto i = first_task(); i < p.count; i += task_stride()) {
    store(p.result, i, evaluate(p.function, load(p.a, i), load(p.b, i), load(p.c, i)));
  }
}

using Four = Run<float, 4>;

template <class Half>
__device__ Four load_halves(const void* data, std::int64_t i) {
  const auto [each] = static_cast<const Run<Half, 4>*>(data)[i];
  return {{static_cast<float>(each[0]), static_cast<float>(each[1]), static_cast<float>(each[2]),
           static_cast<float>(each[3])}};
}

template <class Half>
__device__ void store_halves(void* data, std::int64_t i, const Four& y) {
  static_cast<Run<Half, 4>*>(data)[i] = {
      {Half(y.each[0]), Half(y.each[1]), Half(y.each[2]), Half(y.each[3])}};
}

__device__ Four load_four(const Operand<float>& x, std::int64_t i) {
  if (x.data == nullptr) return {{x.constant, x.constant, x.constant, x.constant}};
  if (x.dtype == float32) return static_cast<const Four*>(x.data)[i];
  return x.dtype == float16 ? load_halves<__half>(x.data, i) : load_halves<__nv_bfloat16>(x.data, i);
}

__global__ void by_fours(const __grid_constant__ Problem<float> p) {
  for (auto i = first_task(); i < p.count / 4; i += task_stride()) {
    const Four a = load_four(p.a, i), b = load_four(p.b, i), c = load_four(p.c, i);
    Four y;
#pragma unroll
    for (int k = 0; k < 4; ++k) y.each[k] = evaluate(p.function, a.each[k], b.each[k], c.each[k]);
    switch (p.result.dtype) {
      case float16: store_halves<__half>(p.result.data, i, y); break;
      case bfloat16: store_halves<__nv_bfloat16>(p.result.data, i, y); break;
      default: static_cast<Four*>(p.result.data)[i] = y;
    }
  }
}

template <class T>
class ElementwiseOnGpu final : public Kernel {
 public:
  ElementwiseOnGpu(const Elementwise& op, const Signature& signature) {
    problem_.function = function_named(op.function);
    problem_.count = op.shape.elements();
    by_fours_ = problem_.count % 4 == 0;
    const auto describe = [&](Operand<T>& operand, const TensorSpec& spec) {
      operand.dtype = spec.dtype;
      operand.walk = Walk::over(op.shape, spec);
      by_fours_ = by_fours_ && compute_type(spec.dtype) == float32 && operand.walk.is_contiguous() &&
                  spec.alignment() >= 4 * size_of(spec.dtype);
    };
    describe(problem_.result, signature.outputs[0]);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (const auto& constant = op.constants[i]) {
        (problem_.*operands[i]).constant = constant->template as<T>();
      } else if (inputs_ < signature.inputs.size()) {
        describe(problem_.*operands[i], signature.inputs[inputs_]);
        operand_of_input_[inputs_++] = i;
      }
    }
  }

  void run(const Launch& launch) const override {
    Problem<T> p = problem_;
    p.result.data = launch.outputs[0];
    for (std::size_t i = 0; i < inputs_; ++i) (p.*operands[operand_of_input_[i]]).data = launch.inputs[i];
    if constexpr (std::is_same_v<T, float>) {
      if (by_fours_) return launch_kernel(by_fours, grid_for(p.count / 4), launch, p);
    }
    launch_kernel(any_layout<T>, grid_for(p.count), launch, p);
  }

 private:
  static constexpr std::array operands = {&Problem<T>::a, &Problem<T>::b, &Problem<T>::c};

  Problem<T> problem_{};
  std::array<std::size_t, Elementwise::max_arity> operand_of_input_{};
  std::size_t inputs_ = 0;
  bool by_fours_;
};

std::unique_ptr<Kernel> prepare_elementwise(const Op& op, const Signature& signature) {
  const auto& elementwise = static_cast<const Elementwise&>(op);
  return with_compute_type(elementwise.compute, [&]<class T>(T) -> std::unique_ptr<Kernel> {
    return std::make_unique<ElementwiseOnGpu<T>>(elementwise, signature);
  });
}

const KernelRegistration registration(typeid(Elementwise), DeviceType::cuda, prepare_elementwise);

}  // namespace
}  // namespace tare::cuda
