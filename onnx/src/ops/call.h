// Call, which holds the arguments of an ONNX op, and Operator, which is a row in the table of ops.
#pragma once

#include <tare/ops/math.h>

#include <functional>

#include "base/owner.h"
#include "format/graph.h"
#include "ops/value.h"

namespace tare::onnx {

/// While an OnHost exists, ops run eagerly on the CPU, and are invisible to a trace or a split batch.
class OnHost : Scoped<ThreadState> {
 public:
  OnHost();
};

/// The operands of an element-wise op, all with their axes in the same order.
struct Aligned {
  const Operand& operator[](std::size_t i) const { return operands[i]; }
  Value result(const Tensor& y) const;

  std::vector<Operand> operands;
  Order order;
};

class Call {
 public:
  /// Runs the subgraph that an attribute holds.
  using RunBody = std::function<Values(std::string_view attribute, const Values& inputs)>;

  bool has(std::size_t input) const { return input < inputs.size() && inputs[input].defined(); }
  /// Returns an input, on the device that the op runs on.
  Value operator[](std::size_t input) const;
  Tensor plain(std::size_t input) const { return (*this)[input].plain(); }
  Tensor plain_or_none(std::size_t input) const { return has(input) ? plain(input) : Tensor(); }
  /// Returns the inputs with their axes in one order. A known input with one element becomes a C++ number,
  /// except among the first `tensors` inputs.
  Aligned aligned(std::size_t tensors = 0) const;

  // These functions read an input's elements. Unless the input is known, reading makes the step run eagerly.
  Integers integers(std::size_t input) const;
  std::vector<double> reals(std::size_t input) const;
  /// Returns the value of an input that must have exactly one element.
  Scalar number(std::size_t input) const;
  std::int64_t whole_number(std::size_t input) const;

  std::int64_t integer(std::string_view attribute, std::optional<std::int64_t> otherwise = {}) const;
  bool flag(std::string_view attribute, bool otherwise = false) const {
    return integer(attribute, otherwise) != 0;
  }
  double real(std::string_view attribute, double otherwise) const;
  std::string word(std::string_view attribute, std::string_view otherwise = "") const;
  Integers integers(std::string_view attribute, const Integers& otherwise) const;
  /// Returns a list that is an attribute in early opsets and an input in later opsets.
  std::optional<Integers> list(std::string_view attribute, std::size_t input) const;
  DType type(std::string_view attribute, DType otherwise) const;

  const Node& node;
  std::int64_t opset;
  Device device;
  Values inputs;
  bool is_folded = false;  ///< The op is being constant-folded, inside an OnHost.
  RunBody run_body = {};
};

/// Returns a known value as a tensor on `device`. Any other value is returned unchanged.
Value on_device(const Value& value, Device device);

Value known_number(Scalar number, DType dtype);

using Function = Values (*)(const Call& call);

struct Operator {
  std::string_view type;
  /// A letter for each input: `t` for a tensor, `s` for a setting that is read on the CPU, and `o` if only
  /// the input's shape or type is used. Inputs after a `|` are optional, and `*` repeats the last letter.
  std::string_view inputs;
  /// Space-separated rules of the form `name:type`. The type is i (integer), f (float), s (string), t
  /// (tensor) or g (graph), and a capital letter means a list. A suffix `=a|b` lists the only supported
  /// values.
  std::string_view attributes;
  Function run;
  std::size_t most_outputs = 1;
  /// The op creates a tensor from a shape. The result may be large, so it is folded only if a setting needs
  /// it.
  bool makes_tensor = false;
  std::int64_t first_opset = 1;

  /// Returns an input's letter in `inputs`, or 0 if the op has no such input.
  char role(std::size_t input) const;
  std::size_t least_inputs() const { return std::min(inputs.find_first_of("|*"), inputs.size()); }
};

inline constexpr std::int64_t newest_opset = 29;

/// Returns all the supported ops, sorted by name.
std::span<const Operator> operators();
const Operator* find_operator(std::string_view type);

}  // namespace tare::onnx
