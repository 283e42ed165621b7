// Eager element-wise ops. They are memory-bound, so one kernel for each compute type handles every function,
// layout and storage type. The branches that choose among these are cheap, because all threads take the same
// ones. Float32 and 16-bit tensors that are contiguous or broadcast along their last axis use 16-byte
// accesses.
#include <math.h>  // NOLINT(modernize-deprecated-headers): it puts the float overloads in the global namespace.

#include <unordered_map>

#include "common/checks.h"
#include "dispatch/elementwise.h"
#include "kernels/copy.cuh"
#include "kernels/divisor.cuh"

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

template <class F, class T, int width>
__device__ Run<T, width> call(const Run<T, width>& a, const Run<T, width>& b, const Run<T, width>& c) {
  Run<T, width> y;
#pragma unroll
  for (int k = 0; k < width; ++k) {
    if constexpr (F::arity == 1) y.each[k] = F::apply(a.each[k]);
    if constexpr (F::arity == 2) y.each[k] = F::apply(a.each[k], b.each[k]);
    if constexpr (F::arity == 3) y.each[k] = F::apply(a.each[k], b.each[k], c.each[k]);
  }
  return y;
}

template <class T, int width>
__device__ __forceinline__ Run<T, width> evaluate(Function function, const Run<T, width>& a,
                                                  const Run<T, width>& b, const Run<T, width>& c) {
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

template <class T, class Index>
struct Operand {
  void* data = nullptr;  // Null for a constant, and for an operand that the function does not have.
  T constant = 0;
  DType dtype = float32;
  bool is_constant_in_runs = true;
  DeviceWalk<Index> walk;
};

template <class T, class Index>
struct Problem {
  Function function;
  Index count;
  Operand<T, Index> a, b, c, result;
};

template <class T, class Index>
__device__ T load_one(const Operand<T, Index>& x, Index i) {
  const auto as = [&]<class Stored>(Stored) {
    return convert<T>(load_run<1>(static_cast<const Stored*>(x.data) + i)[0]);
  };
  switch (x.dtype) {
    case float32: return as(float{});
    case float64: return as(double{});
    case bfloat16: return as(BFloat16{});
    case float16: return as(Float16{});
    case int32: return as(std::int32_t{});
    case int64: return as(std::int64_t{});
    default: return as(std::uint8_t{});
  }
}

template <int width, class T, class Index>
__device__ Run<T, width> load(const Operand<T, Index>& x, Index position) {
  Run<T, width> run;
  const auto fill = [&](const auto& element) {
#pragma unroll
    for (int k = 0; k < width; ++k) run.each[k] = element(k);
    return run;
  };
  if (x.data == nullptr) return fill([&](int) { return x.constant; });
  const Index i = x.walk.offset_of(position);
  if constexpr (width > 1) {
    const auto as = [&]<class Stored>(Stored) {
      const auto stored = load_run<width>(static_cast<const Stored*>(x.data) + i);
      return fill([&](int k) { return static_cast<T>(stored[k]); });
    };
    if (!x.is_constant_in_runs) {
      if (x.dtype == float32) return as(float{});
      return x.dtype == bfloat16 ? as(BFloat16{}) : x.dtype == float16 ? as(Float16{}) : as(std::uint8_t{});
    }
  }
  return fill([one = load_one(x, i)](int) { return one; });
}

template <class T, class Index, int width>
__device__ void store(const Operand<T, Index>& y, Index position, const Run<T, width>& values) {
  const Index i = y.walk.offset_of(position);
  const auto as = [&]<class Stored>(Stored) {
    Run<Computed<Stored>, width> run;
#pragma unroll
    for (int k = 0; k < width; ++k) run.each[k] = convert<Computed<Stored>>(values.each[k]);
    store_run(static_cast<Stored*>(y.data) + i, run);
  };
  switch (y.dtype) {
    case float32: return as(float{});
    case bfloat16: return as(BFloat16{});
    case float16: return as(Float16{});
    case boolean: return as(bool{});
    default: break;
  }
  if constexpr (width == 1) {
    if (y.dtype == float64) return as(double{});
    y.dtype == int32 ? as(std::int32_t{}) : y.dtype == int64 ? as(std::int64_t{}) : as(std::uint8_t{});
  }
}

template <class T, class Index, int width>
__global__ void elementwise(const __grid_constant__ Problem<T, Index> p) {
  for (auto run = first_task<Index>(); run < p.count / width; run += task_stride<Index>()) {
    const Index i = run * width;
    store(p.result, i, evaluate(p.function, load<width>(p.a, i), load<width>(p.b, i), load<width>(p.c, i)));
  }
}

/// Returns the number of elements in 16 bytes of the widest operand, or 1 if any operand cannot be
/// vectorised.
int run_width(const Elementwise& op, const Signature& signature) {
  const TensorSpec& result = signature.outputs[0];
  const auto has_runs = [&](const TensorSpec& spec, int width) {
    return (compute_type(spec.dtype) == float32 || spec.dtype == boolean) &&
           has_whole_runs(Walk::over(op.shape, spec), spec, width);
  };
  const auto is_narrow = [](const TensorSpec& spec) { return size_of(spec.dtype) < sizeof(float); };
  for (const int width : {8, 4}) {
    const auto suits = [&](const TensorSpec& spec) {
      return is_constant_in_runs(Walk::over(op.shape, spec), width) ||
             (has_runs(spec, width) && (width == 4 || is_narrow(spec)));
    };
    if (has_runs(result, width) && suits(result) && std::ranges::all_of(signature.inputs, suits))
      return width;
  }
  return 1;
}

template <class T, class Index>
class ElementwiseOnGpu final : public Kernel {
 public:
  ElementwiseOnGpu(const Elementwise& op, const Signature& signature)
      : width_(has_vector_path ? run_width(op, signature) : 1) {
    problem_.function = function_named(op.function);
    problem_.count = static_cast<Index>(op.shape.elements());
    const auto describe = [&](Operand<T, Index>& operand, const TensorSpec& spec) {
      const Walk walk = Walk::over(op.shape, spec);
      operand.dtype = spec.dtype;
      operand.is_constant_in_runs = is_constant_in_runs(walk, width_);
      operand.walk = DeviceWalk<Index>(walk);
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
    Problem<T, Index> p = problem_;
    p.result.data = launch.outputs[0];
    for (std::size_t i = 0; i < inputs_; ++i) (p.*operands[operand_of_input_[i]]).data = launch.inputs[i];
    auto* kernel = elementwise<T, Index, 1>;
    if constexpr (has_vector_path) {
      if (width_ > 1) kernel = width_ == 4 ? elementwise<T, Index, 4> : elementwise<T, Index, 8>;
    }
    launch_kernel(kernel, grid_for(p.count / width_), launch, p);
  }

 private:
  static constexpr bool has_vector_path = std::is_same_v<T, float> && std::is_same_v<Index, int>;
  static constexpr std::array operands = {&Problem<T, Index>::a, &Problem<T, Index>::b,
                                          &Problem<T, Index>::c};

  Problem<T, Index> problem_{};
  std::array<std::size_t, Elementwise::max_arity> operand_of_input_{};
  std::size_t inputs_ = 0;
  int width_;
};

std::unique_ptr<Kernel> prepare_elementwise(const Op& any, const Signature& signature) {
  const auto& op = static_cast<const Elementwise&>(any);
  if (op.function == "Identity" && signature.inputs.size() == 1 && signature.inputs[0].dtype == op.result &&
      compute_type(op.result) == op.compute) {
    if (auto copy = prepare_copy(op.shape, signature)) return copy;
  }
  return with_compute_type(op.compute, [&]<class T>(T) -> std::unique_ptr<Kernel> {
    if (fits_32_bits(signature)) return std::make_unique<ElementwiseOnGpu<T, int>>(op, signature);
    return std::make_unique<ElementwiseOnGpu<T, std::int64_t>>(op, signature);
  });
}

const KernelRegistration registration(typeid(Elementwise), DeviceType::cuda, prepare_elementwise);

}  // namespace
}  // namespace tare::cuda
