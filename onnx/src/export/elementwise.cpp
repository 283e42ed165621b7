// Translates Tare's element-wise functions to ONNX, by their names in ops/src/elementwise/functions.h.
#include "dispatch/elementwise.h"

#include <numbers>

#include "export/translation.h"

namespace tare::onnx {
namespace {

/// A value in the graph, whose arithmetic operators add nodes.
struct Term {
  Term apply(const std::string& type, std::initializer_list<Term> others = {},
             const std::vector<Attribute>& attributes = {}) const {
    Names inputs{name};
    for (const Term& other : others) inputs.push_back(other.name);
    return {graph, graph->node(type, inputs, attributes), dtype};
  }
  Term number(double value) const { return {graph, graph->number(value, dtype), dtype}; }
  Term cast(DType to) const { return apply("Cast", {}, {attribute("to", code_of(to))}); }

  friend Term operator+(const Term& a, const Term& b) { return a.apply("Add", {b}); }
  friend Term operator-(const Term& a, const Term& b) { return a.apply("Sub", {b}); }
  friend Term operator*(const Term& a, const Term& b) { return a.apply("Mul", {b}); }
  friend Term operator/(const Term& a, const Term& b) { return a.apply("Div", {b}); }
  friend Term operator+(const Term& a, double b) { return a + a.number(b); }
  friend Term operator*(const Term& a, double b) { return a * a.number(b); }
  friend Term operator==(const Term& a, const Term& b) { return a.apply("Equal", {b}); }

  GraphBuilder* graph;
  std::string name;
  DType dtype;
};

using Terms = std::vector<Term>;

Term choose(const Term& condition, const Term& a, const Term& b) { return condition.apply("Where", {a, b}); }

/// Returns the remainder or floored quotient, as in Python. As in Tare, integer division by 0 gives 0.
Term divided(const Terms& x, bool gives_remainder) {
  if (is_floating(x[0].dtype)) {
    const Term quotient = (x[0] / x[1]).apply("Floor");
    return gives_remainder ? x[0] - quotient * x[1] : quotient;
  }
  const Term zero = x[0].number(0), is_zero = x[1] == zero, divisor = choose(is_zero, x[0].number(1), x[1]);
  const Term rest = x[0].apply("Mod", {divisor});
  return gives_remainder ? rest : choose(is_zero, zero, (x[0] - rest) / divisor);
}

// Near 0, the next two functions use Kahan's method to correct the rounding error of the plain formula.
Term exp_minus_one(const Term& x) {
  const Term u = x.apply("Exp"), less = u + -1, near = choose(u == x.number(1), x, less * x / u.apply("Log"));
  return choose(x.apply("Abs").apply("Less", {x.number(1)}), near, less);
}
Term log_of_one_plus(const Term& x) {
  const Term u = x + 1, plain = u.apply("Log"), near = choose(u == x.number(1), x, plain * x / (u + -1));
  return choose(x.apply("Abs").apply("Less", {x.number(0.5)}), near, plain);
}

struct Form {
  const char* same = nullptr;  ///< The equivalent ONNX op, if there is one.
  /// Otherwise, builds the function from several nodes.
  Term (*written)(const Terms& x) = nullptr;
  bool gives_bool = false;
};

const std::map<std::string_view, Form>& forms() {
  // clang-format off
#define WRITTEN(...) nullptr, [](const Terms& x) { return __VA_ARGS__; }
  static const std::map<std::string_view, Form> table{
      {"Abs", {"Abs"}}, {"Add", {"Add"}}, {"Ceil", {"Ceil"}}, {"Cos", {"Cos"}}, {"Divide", {"Div"}}, {"Erf", {"Erf"}},
      {"Exp", {"Exp"}}, {"Floor", {"Floor"}}, {"Log", {"Log"}}, {"Maximum", {"Max"}}, {"Minimum", {"Min"}},
      {"Multiply", {"Mul"}}, {"Negative", {"Neg"}}, {"Power", {"Pow"}}, {"Round", {"Round"}}, {"Sigmoid", {"Sigmoid"}},
      {"Sign", {"Sign"}}, {"Sin", {"Sin"}}, {"Softplus", {"Softplus"}}, {"Sqrt", {"Sqrt"}}, {"Subtract", {"Sub"}},
      {"Tanh", {"Tanh"}}, {"Where", {"Where"}},
      {"And", {"And", nullptr, true}}, {"Or", {"Or", nullptr, true}}, {"Equal", {"Equal", nullptr, true}},
      {"Less", {"Less", nullptr, true}}, {"LessEqual", {"LessOrEqual", nullptr, true}},
      {"NotEqual", {WRITTEN((x[0] == x[1]).apply("Not")), true}},
      {"IsFinite", {WRITTEN(x[0] * 0 == x[0].number(0)), true}},
      {"IsInf", {WRITTEN(x[0].cast(float64).apply("IsInf")), true}},
      {"Clip", {WRITTEN(x[0].apply("Max", {x[1]}).apply("Min", {x[2]}))}},
      {"Expm1", {WRITTEN(exp_minus_one(x[0]))}},
      {"FloorDivide", {WRITTEN(divided(x, false))}},
      {"Gelu", {WRITTEN(x[0] * ((x[0] / x[0].number(std::numbers::sqrt2)).apply("Erf") + 1) * 0.5)}},
      {"GeluTanh", {WRITTEN(x[0] * (((x[0] + x[0] * x[0] * x[0] * 0.044715) * 0.7978845608028654).apply("Tanh") + 1) * 0.5)}},
      {"Log1p", {WRITTEN(log_of_one_plus(x[0]))}},
      {"Prelu", {WRITTEN(choose(x[0].apply("Less", {x[0].number(0)}), x[0] * x[1], x[0]))}},
      {"Relu", {WRITTEN(is_floating(x[0].dtype) ? x[0].apply("Relu") : x[0].apply("Max", {x[0].number(0)}))}},
      {"Relu6", {WRITTEN(x[0].apply("Clip", {x[0].number(0), x[0].number(6)}))}},
      {"Remainder", {WRITTEN(divided(x, true))}},
      {"Rsqrt", {WRITTEN(x[0].apply("Sqrt").apply("Reciprocal"))}},
      {"Silu", {WRITTEN(x[0] * x[0].apply("Sigmoid"))}},
      {"Square", {WRITTEN(x[0] * x[0])}},
      {"BoxMuller", {WRITTEN(((x[0].number(1) - x[0]).apply("Log") * -2).apply("Sqrt") * (x[1] * (2 * std::numbers::pi)).apply("Cos"))}},
  };
#undef WRITTEN
  // clang-format on
  return table;
}

std::string constant_of(Translation& t, std::size_t operand, DType dtype) {
  const std::vector<Scalar> each = t.in_each(
      [&](const Instruction& at) { return *static_cast<const Elementwise&>(*at.op).constants[operand]; });
  const auto all_as = [&]<class T>(T) {
    std::vector<T> numbers;
    for (const Scalar& number : each) numbers.push_back(number.as<T>());
    return numbers;
  };
  if (dtype == boolean) return t.graph.number(Translation::fixed(all_as(double{})) != 0, dtype);
  return is_floating(dtype) ? t.formulas.scalar(all_as(double{}), dtype)
                            : t.formulas.scalar(all_as(std::int64_t{}), dtype);
}

}  // namespace

bool translate_elementwise(Translation& t) {
  const auto* op = dynamic_cast<const Elementwise*>(t.instruction().op.get());
  if (op == nullptr) return false;
  const bool is_copy = op->function == "Identity";
  const auto form = forms().find(op->function);
  if (form == forms().end() && !is_copy) return false;

  const int rank = t.rank(t.out());
  const bool is_first =
      std::ranges::any_of(t.instruction().inputs,
                          [&](int x) { return t.is_channels_first(x) && t.rank(x) == rank; }) &&
      (!is_copy || t.shape(t.in(0)) == t.shape(t.out()));
  Terms x;
  for (std::size_t operand = 0, input = 0; operand < op->constants.size(); ++operand) {
    const bool is_condition =
        op->function == "And" || op->function == "Or" || (op->function == "Where" && operand == 0);
    const DType dtype = is_copy ? op->result : is_condition ? boolean : op->compute;
    if (op->constants[operand]) {
      x.push_back({&t.graph, constant_of(t, operand, dtype), dtype});
    } else if (const int value = t.in(input++); value >= 0) {
      x.push_back({&t.graph, is_first ? t.channels_first(value, rank, dtype) : t.plain(value, dtype), dtype});
    }
  }
  if (is_copy) {
    const bool spreads = t.shape(t.out()) != (t.in(0) >= 0 ? t.shape(t.in(0)) : Sizes());
    t.set(spreads ? t.graph.node("Expand", {x[0].name, t.formulas.list(t.shape(t.out()))}) : x[0].name, {},
          is_first);
    return true;
  }
  Names names;
  for (const Term& term : x) names.push_back(term.name);
  const auto& [same, written, gives_bool] = form->second;
  t.set(same != nullptr ? t.graph.node(same, names) : written(x).name, gives_bool ? boolean : op->compute,
        is_first);
  return true;
}

}  // namespace tare::onnx
