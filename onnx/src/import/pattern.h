// Finding a group of nodes by the expression that they compute, and putting one step in their place.
//
//   const Pattern x = any_value("x");
//   rewrite(program, x * Pattern("Sigmoid", {x}), [](const Match& match) { ... match["x"] ... });
#pragma once

#include "import/program.h"

namespace tare::onnx {

struct Pattern {
  using Test = std::function<bool(const Program& program, int slot)>;

  /// The first output of a node. The operands of Add, Mul and Max match in either order, and further inputs
  /// are not looked at.
  Pattern(std::string_view type, std::vector<Pattern> operands) : type(type), parts(std::move(operands)) {}
  /// A constant of one element that has this value, to the precision of its type.
  Pattern(double number);
  Pattern(std::string_view name, Test test) : name(name), test(std::move(test)) {}

  /// Wherever a name occurs, it must be the same value.
  Pattern named(std::string_view given) const;

  std::string_view name, type;
  Test test;
  std::vector<Pattern> parts;  ///< Without a type, they are alternatives.
};

Pattern any_value(std::string_view name);
/// A parameter, a buffer or a constant.
Pattern initializer(std::string_view name);
/// One that does not depend on the elements of any input.
Pattern static_value(std::string_view name);

inline Pattern operator+(const Pattern& a, const Pattern& b) { return {"Add", {a, b}}; }
inline Pattern operator-(const Pattern& a, const Pattern& b) { return {"Sub", {a, b}}; }
inline Pattern operator*(const Pattern& a, const Pattern& b) { return {"Mul", {a, b}}; }
inline Pattern operator/(const Pattern& a, const Pattern& b) { return {"Div", {a, b}}; }
/// Either of the two. The first is preferred.
inline Pattern operator|(const Pattern& a, const Pattern& b) { return {"", {a, b}}; }

struct Match {
  /// -1 for a name in an alternative that was not taken.
  int operator[](std::string_view name) const;
  /// The first matched step of this type, or null.
  const Step* step(std::string_view type) const;

  std::vector<std::pair<std::string_view, int>> values;
  std::vector<const Step*> steps;
};

struct Replacement {
  std::vector<int> inputs;
  Step::Fused run;
  bool may_decline = true;  ///< It may give nothing, so the matched steps are kept as its parts.
};

/// `replace` may decline. It is not asked where anything else reads what the matched steps compute on the
/// way.
void rewrite(Program& program, const Pattern& pattern,
             const std::function<std::optional<Replacement>(const Match& match)>& replace);

}  // namespace tare::onnx
