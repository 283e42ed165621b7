// Matches a group of nodes by the expression that they compute, and replaces them with a single step.
//
//   const Pattern x = any_value("x");
//   rewrite(program, x * Pattern("Sigmoid", {x}), [](const Match& match) { ... match["x"] ... });
#pragma once

#include "import/program.h"

namespace tare::onnx {

struct Pattern {
  using Test = std::function<bool(const Program& program, int slot)>;

  /// Matches the first output of a node. The operands of Add, Mul and Max match in either order. Inputs
  /// beyond `operands` are ignored.
  Pattern(std::string_view type, std::vector<Pattern> operands) : type(type), parts(std::move(operands)) {}
  /// Matches a one-element constant that has this value, to the precision of its type.
  Pattern(double number);
  Pattern(std::string_view name, Test test) : name(name), test(std::move(test)) {}

  /// Returns a named copy of the pattern. All the patterns with one name must match the same value.
  Pattern named(std::string_view given) const;

  std::string_view name, type;
  Test test;
  std::vector<Pattern> parts;  ///< The operands, or the alternatives if `type` is empty.
};

Pattern any_value(std::string_view name);
/// Matches a parameter, a buffer or a constant.
Pattern initializer(std::string_view name);
/// Matches a value that does not depend on the elements of any input.
Pattern static_value(std::string_view name);

inline Pattern operator+(const Pattern& a, const Pattern& b) { return {"Add", {a, b}}; }
inline Pattern operator-(const Pattern& a, const Pattern& b) { return {"Sub", {a, b}}; }
inline Pattern operator*(const Pattern& a, const Pattern& b) { return {"Mul", {a, b}}; }
inline Pattern operator/(const Pattern& a, const Pattern& b) { return {"Div", {a, b}}; }
/// Matches either pattern, and prefers the first.
inline Pattern operator|(const Pattern& a, const Pattern& b) { return {"", {a, b}}; }

struct Match {
  /// Returns the slot that a name matched, or -1 if the name is in an alternative that was not taken.
  int operator[](std::string_view name) const;
  /// Returns the first matched step of this type, or null.
  const Step* step(std::string_view type) const;

  std::vector<std::pair<std::string_view, int>> values;
  std::vector<const Step*> steps;
};

struct Replacement {
  std::vector<int> inputs;
  Step::Fused run;
  /// If true, `run` may return no values, so the matched steps are kept as a fallback.
  bool may_decline = true;
};

/// Replaces each match of `pattern`. `replace` may return nothing to leave a match as it is. It is not called
/// if another step uses one of the match's intermediate values.
void rewrite(Program& program, const Pattern& pattern,
             const std::function<std::optional<Replacement>(const Match& match)>& replace);

}  // namespace tare::onnx
