#include "fused/source.h"

#include <algorithm>
#include <bit>

#include "base/fail.h"
#include "fused/addressing.h"
#include "fused_prelude.h"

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

/// Returns the type that holds a `dtype` value in registers. 16-bit values are held as floats.
DType held_as(DType dtype) { return is_half(dtype) ? float32 : dtype; }

std::string converted(const std::string& value, DType from, DType to) {
  return held_as(from) == held_as(to) ? value : text("convert<{}>({})", type_name(held_as(to)), value);
}

/// Returns source code for a constant. It is written as a bit pattern, which also covers infinity and NaN.
std::string literal(Scalar number, DType compute) {
  const auto digits = [](std::uint64_t bits) { return std::to_string(bits) + "ULL"; };
  if (compute == float32)
    return text("__uint_as_float({}U)", std::bit_cast<std::uint32_t>(number.as<float>()));
  if (compute == float64)
    return text("__longlong_as_double({})", digits(std::bit_cast<std::uint64_t>(number.as<double>())));
  return text("static_cast<long long>({})", digits(number.as<std::int64_t>()));
}

/// Returns source code for the address of the element at `position` in tensor number `index`. The divisors
/// are constants, so the compiler turns each division into a multiplication.
std::string address(std::size_t index, const TensorSpec& spec, const Walk& walk, std::string_view position) {
  std::string offset = "0";
  std::int64_t inner = 1;
  for (int axis = 0; axis < walk.rank; inner *= walk.extent[axis++]) {
    if (walk.stride[axis] == 0) continue;
    offset += text(" + Index(Unsigned({}) / {}{}) * {}", position, inner,
                   axis + 1 < walk.rank ? text(" % {}", walk.extent[axis]) : "", walk.stride[axis]);
  }
  return text("static_cast<{}*>(a.tensors[{}]) + ({})", type_name(spec.dtype), index, offset);
}

/// Builds the code that goes before, inside and after a kernel's loop over the positions `first + k` of a
/// run.
class Body {
 public:
  explicit Body(int width) : width_(width) {}

  void add(const std::string& statement) { inside_ += "    " + statement + ";\n"; }

  void load(std::size_t index, const TensorSpec& spec) {
    const Walk walk = Walk::over(spec.shape, spec);
    const std::string start = address(index, spec, walk, "first");
    if (is_constant_in_runs(walk, width_)) {
      before_ += text("  const auto in{} = load_run<1>({})[0];\n", index, start);
    } else if (has_whole_runs(walk, spec, width_)) {
      before_ += text("  const auto run{} = load_run<{}>({});\n", index, width_, start);
      add(text("const auto in{0} = run{0}[k]", index));
    } else {
      add(text("const auto in{} = load_run<1>({})[0]", index, address(index, spec, walk, "first + k")));
    }
  }

  /// A 16-bit value is rounded as it is stored.
  void store(std::size_t index, const TensorSpec& spec, const std::string& value) {
    const Walk walk = Walk::over(spec.shape, spec);
    if (has_whole_runs(walk, spec, width_)) {
      before_ += text("  Run<{}, {}> run{};\n", type_name(held_as(spec.dtype)), width_, index);
      add(text("run{}.each[k] = {}", index, value));
      after_ += text("  store_run({}, run{});\n", address(index, spec, walk, "first"), index);
    } else {
      add(text("*({}) = {}({})", address(index, spec, walk, "first + k"),
               is_half(spec.dtype) ? type_name(spec.dtype) : "", value));
    }
  }

  std::string whole() const {
    return text(
        "  const Index first = run * {1};\n{0}#pragma unroll\n  for (int k = 0; k < {1}; ++k) {{\n{2}  "
        "}}\n{3}",
        before_, width_, inside_, after_);
  }

 private:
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
  // Load all inputs before storing anything, because an output may alias an input.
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
    body.add(text("const auto exact{} = {}", i,
                  converted(text("fn::{}::apply({})", step.function, operands), step.compute, step.result)));
    body.add(is_half(step.result)
                 ? text("const float v{0} = {1}::rounded(exact{0})", i, type_name(step.result))
                 : text("const auto v{0} = exact{0}", i));
    if (step.output >= 0)
      body.store(signature.inputs.size() + step.output, signature.outputs[step.output], text("exact{}", i));
    if (step.is_summed) body.add(text("sums[k % {}].add(v{})", totals, i));
  }
  const std::string loop =
      op.sum ? text("sum_over_positions<Index, {}, {}>(a.sum", type_name(op.outputs.back().dtype), totals)
             : "for_each_position<Index>(a";
  return text(
      "{0}\nusing namespace tare;\nusing namespace tare::cuda;\n"
      "using Index = {1};\nusing Unsigned = unsigned {1};\n"
      "extern \"C\" __global__ void __launch_bounds__(block_size) {2}(const __grid_constant__ FusedArguments "
      "a) {{\n{3}, [&](Index run, Sum<{5}>* sums) {{\n{4}}});\n}}\n",
      fused_prelude, fits_32_bits(signature) ? "int" : "long long", fused_kernel_name, loop, body.whole(),
      type_name(held_as(op.outputs.back().dtype)));
}

}  // namespace tare::cuda
