#include "fused/source.h"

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

}  // namespace

std::string fused_source(const Fused& op, const Signature& signature) {
  // All loads come before any store, which might be to the same memory.
  std::string body;
  for (std::size_t i = 0; i < signature.inputs.size(); ++i)
    body += text("  const auto in{} = {};\n", i, element(i, signature.inputs[i]));

  std::string summed = "0";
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
    body += text("  const auto v{} = {};\n", i,
                 converted(text("fn::{}::apply({})", step.function, operands), step.compute, step.result));
    if (step.output >= 0)
      body += text("  {} = v{};\n",
                   element(signature.inputs.size() + step.output, signature.outputs[step.output]), i);
    if (step.is_summed) summed = text("v{}", i);
  }
  return text(
      "#define TARE_GENERATED_KERNEL\n{}\nusing namespace tare;\n"
      "extern \"C\" __global__ void __launch_bounds__(cuda::fused_block) fused(const __grid_constant__ "
      "cuda::FusedArguments a) {{\n"
      "cuda::{}(a, [&](long long i) {{\n{}  return {};\n}});\n}}\n",
      fused_prelude, op.sum ? "sum_over_positions" : "for_each_position", body, summed);
}

}  // namespace tare::cuda
