#include "fused/source.h"

#include <algorithm>
#include <bit>

#include "fused_prelude.h"
#include "runtime/fail.h"
#include "tensor/walk.h"

namespace tare::cuda {
namespace {

bool is_half(DType dtype) { return dtype == bfloat16 || dtype == float16; }

std::string_view type_name(DType dtype) {
  switch (dtype) {
    case float32: return "float";
    case float64: return "double";
    case bfloat16: return "BFloat16";
    case float16: return "Float16";
    case int32: return "int";
    case int64: return "long long";
    case uint8: return "unsigned char";
    default: return "bool";
  }
}

std::string converted(const std::string& value, DType from, DType to) {
  if (from == to) return value;
  if (is_half(from)) return converted(value + ".value()", float32, to);
  if (is_half(to)) return text("{}({})", type_name(to), converted(value, from, float32));
  return text("convert<{}>({})", type_name(to), value);
}

/// By its bits, which also serves infinity and NaN.
std::string literal(Scalar number, DType compute) {
  const auto digits = [](std::uint64_t bits) { return std::to_string(bits) + "ULL"; };
  if (compute == float32)
    return text("__uint_as_float({}U)", std::bit_cast<std::uint32_t>(number.as<float>()));
  if (compute == float64)
    return text("__longlong_as_double({})", digits(std::bit_cast<std::uint64_t>(number.as<double>())));
  return text("static_cast<long long>({})", digits(number.as<std::int64_t>()));
}

/// The element at position i of tensor number `index`. The compiler turns each division into a
/// multiplication.
std::string element(std::size_t index, const TensorSpec& spec) {
  const Walk walk = Walk::over(spec.shape, spec);
  std::string offset = "0";
  std::int64_t inner = 1;
  for (int axis = 0; axis < walk.rank; inner *= walk.extent[axis++]) {
    if (walk.stride[axis] == 0) continue;
    offset += text(" + i / {}{} * {}", inner, axis + 1 < walk.rank ? text(" % {}", walk.extent[axis]) : "",
                   walk.stride[axis]);
  }
  return text("static_cast<{}*>(a.tensors[{}])[{}]", type_name(spec.dtype), index, offset);
}

/// The text of a kernel, around and inside its loop over a run.
class Body {
 public:
  explicit Body(int width) : width_(width) {}

  void add(const std::string& statement) { inside_ += "    " + statement + ";\n"; }

  void load(std::size_t index, const TensorSpec& spec) {
    if (goes_by_runs(spec)) before_ += text("  const auto run{} = {};\n", index, run(index, spec));
    add(text("const auto in{} = {}", index, place(index, spec)));
  }

  void store(std::size_t index, const TensorSpec& spec, const std::string& value) {
    if (goes_by_runs(spec)) {
      before_ += text("  {} run{};\n", run_type(spec), index);
      after_ += text("  {} = run{};\n", run(index, spec), index);
    }
    add(text("{} = {}", place(index, spec), value));
  }

  std::string whole() const {
    return text(
        "{0}#pragma unroll\n  for (int k = 0; k < {1}; ++k) {{\n    const long long i = run * {1} + k;\n{2}  "
        "}}\n{3}",
        before_, width_, inside_, after_);
  }

 private:
  bool goes_by_runs(const TensorSpec& spec) const {
    return width_ > 1 && Walk::over(spec.shape, spec).is_contiguous() &&
           spec.alignment() >= std::min<std::size_t>(width_ * size_of(spec.dtype), 16);
  }
  std::string run_type(const TensorSpec& spec) const {
    return text("cuda::Run<{}, {}>", type_name(spec.dtype), width_);
  }
  std::string run(std::size_t index, const TensorSpec& spec) const {
    return text("static_cast<{}*>(a.tensors[{}])[run]", run_type(spec), index);
  }
  std::string place(std::size_t index, const TensorSpec& spec) const {
    return goes_by_runs(spec) ? text("run{}.each[k]", index) : element(index, spec);
  }

  int width_;
  std::string before_, inside_, after_;
};

}  // namespace

int run_width(const Fused& op, const Signature& signature) {
  constexpr std::size_t most_tensors = 12;  // Each holds a run in registers.
  if (signature.inputs.size() + signature.outputs.size() > most_tensors) return 1;
  const auto has_half = [](const Specs& specs) {
    return std::ranges::any_of(specs, is_half, &TensorSpec::dtype);
  };
  const std::int64_t length = !op.sum ? op.count : op.sum->inner > 1 ? op.sum->inner : op.sum->extent;
  if ((has_half(signature.inputs) || has_half(signature.outputs)) && length % 8 == 0) return 8;
  return length % 4 == 0 ? 4 : 1;
}

std::string fused_source(const Fused& op, const Signature& signature) {
  const int width = run_width(op, signature);
  const int totals = op.sum && op.sum->inner > 1 ? width : 1;
  // A position's loads come before its stores, which might be to the same memory.
  Body body(width);
  for (std::size_t i = 0; i < signature.inputs.size(); ++i) body.load(i, signature.inputs[i]);

  for (std::size_t i = 0; i < op.steps.size(); ++i) {
    const Fused::Step& step = op.steps[i];
    std::string operands;
    for (const auto& [kind, index, number] : step.operands) {
      using Kind = Fused::Value::Kind;
      if (!operands.empty()) operands += ", ";
      operands += kind == Kind::constant ? literal(number, step.compute)
                  : kind == Kind::input
                      ? converted(text("in{}", index), signature.inputs[index].dtype, step.compute)
                      : converted(text("v{}", index), op.steps[index].result, step.compute);
    }
    body.add(text("const auto v{} = {}", i,
                  converted(text("fn::{}::apply({})", step.function, operands), step.compute, step.result)));
    if (step.output >= 0)
      body.store(signature.inputs.size() + step.output, signature.outputs[step.output], text("v{}", i));
    if (step.is_summed) body.add(text("totals[k % {}] += v{}", totals, i));
  }
  return text(
      "#define TARE_GENERATED_KERNEL\n{}\nusing namespace tare;\n"
      "extern \"C\" __global__ void __launch_bounds__(cuda::fused_block) fused(const __grid_constant__ "
      "cuda::FusedArguments a) {{\n"
      "cuda::{}(a, [&](long long run, double* totals) {{\n{}}});\n}}\n",
      fused_prelude, op.sum ? text("sum_over_positions<{}>", totals) : "for_each_position", body.whole());
}

}  // namespace tare::cuda
