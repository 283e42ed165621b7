// What the function of an ONNX op is given, and the table of those functions.
#pragma once

#include <tare/ops/math.h>

#include <functional>

#include "base/owner.h"
#include "format/graph.h"
#include "ops/value.h"

namespace tare::onnx {

/// While one exists, ops run at once and on the host, unseen by a trace or a split batch.
class OnHost : Scoped<ThreadState> {
 public:
  OnHost();
};

/// The operands of an element-wise op, with their axes in one order.
struct Aligned {
  const Operand& operator[](std::size_t i) const { return operands[i]; }
  Value result(const Tensor& y) const;

  std::vector<Operand> operands;
  Order order;
};

class Call {
 public:
  /// Runs the graph in an attribute.
  using RunBody = std::function<Values(std::string_view attribute, const Values& inputs)>;

  bool has(std::size_t input) const { return input < inputs.size() && inputs[input].defined(); }
  /// An input on the device.
  Value operator[](std::size_t input) const;
  Tensor plain(std::size_t input) const { return (*this)[input].plain(); }
  Tensor plain_or_none(std::size_t input) const { return has(input) ? plain(input) : Tensor(); }
  /// A known input of one element becomes a C++ number, unless it is among the first `tensors`.
  Aligned aligned(std::size_t tensors = 0) const;

  // The elements of an input. Unless they are known, this makes the step run eagerly.
  Integers integers(std::size_t input) const;
  std::vector<double> reals(std::size_t input) const;
  /// The input must have one element.
  Scalar number(std::size_t input) const;
  std::int64_t whole_number(std::size_t input) const;

  std::int64_t integer(std::string_view attribute, std::optional<std::int64_t> otherwise = {}) const;
  bool flag(std::string_view attribute, bool otherwise = false) const {
    return integer(attribute, otherwise) != 0;
  }
  double real(std::string_view attribute, double otherwise) const;
  std::string word(std::string_view attribute, std::string_view otherwise = "") const;
  Integers integers(std::string_view attribute, const Integers& otherwise) const;
  /// For a list that was an attribute in early opsets, and is an input in later ones.
  std::optional<Integers> list(std::string_view attribute, std::size_t input) const;
  DType type(std::string_view attribute, DType otherwise) const;

  const Node& node;
  std::int64_t opset;
  Device device;
  Values inputs;
  bool is_folded = false;  ///< It runs within an OnHost.
  RunBody run_body = {};
};

/// A known value as a tensor of the step.
Value on_device(const Value& value, Device device);

Value known_number(Scalar number, DType dtype);

using Function = Values (*)(const Call& call);

struct Operator {
  std::string_view type;
  /// A letter for each input: `t` for a tensor, `s` for a setting that is read on the host, and `o` for one
  /// of which only the shape or the type is used. Those after a `|` may be left out, and `*` repeats the
  /// last.
  std::string_view inputs;
  /// Each is `name:type`, with i, f, s, t or g for an integer, a real, a string, a tensor or a graph, and the
  /// capital letter for a list. `=a|b` follows if only those values are supported.
  std::string_view attributes;
  Function run;
  std::size_t most_outputs = 1;
  /// It makes a tensor from a shape, so it runs on the device unless a setting depends on it.
  bool makes_tensor = false;
  std::int64_t first_opset = 1;

  /// The letter for an input, or 0 if there are not so many.
  char role(std::size_t input) const;
  std::size_t least_inputs() const { return std::min(inputs.find_first_of("|*"), inputs.size()); }
};

inline constexpr std::int64_t newest_opset = 29;

/// In the order of their names.
std::span<const Operator> operators();
const Operator* find_operator(std::string_view type);

}  // namespace tare::onnx
