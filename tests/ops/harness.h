// To test an op, describe a case once, in its family's file:
//
//   add({.name = "tanh", .inputs = {real({3, 5})}, .op = ..., .reference = ...});
//
// The harness runs each case on every device of the default device's type, in every floating-point type, and
// with contiguous, strided, transposed and misaligned inputs. It compares the result with the reference, and
// checks that the inputs are untouched. It also runs forward and backward as a recorded step, which must
// match eager code. It checks the gradient against finite differences of the reference, and the second
// derivative against finite differences of that gradient. New tensors start as NaN, so an element that a
// kernel leaves unwritten fails the test. Give each op an empty case and an odd-sized case.
#pragma once

#include <tare/tare.h>

#include <string>

#include "ops/array.h"

namespace tare::test {

struct Input {
  Shape shape;
  double low, high;
  std::optional<DType> dtype = {};  ///< If absent, the floating-point type under test.
};

/// Distinct values, so that no maximum is tied.
inline Input real(const Shape& shape, double low = -1, double high = 1) { return {shape, low, high}; }
/// From `low` up to, but not including, `high`.
inline Input integers(const Shape& shape, double low, double high, DType dtype = int64) {
  return {shape, low, high, dtype};
}
inline Input booleans(const Shape& shape) { return {shape, 0, 2, boolean}; }

struct Case {
  std::string name;
  std::vector<Input> inputs;
  std::function<Tensor(const Tensors&)> op;
  std::function<Array(const Arrays&)> reference;
  /// The longest sum in the result or a gradient. With the type, it sets the tolerance.
  std::int64_t terms = 1;
  std::optional<DType> result = {};  ///< If absent, the floating-point type under test.
};

/// A static object of this type turns the cases that `describe` adds into tests.
struct Family {
  using Add = std::function<void(Case)>;
  Family(const char* name, void (*describe)(const Add& add));
};

/// "3x5", for a case's name.
std::string label(const Shape& shape);

}  // namespace tare::test
