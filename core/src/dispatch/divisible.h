#pragma once

#include <tare/core/op.h>

namespace tare {

/// An interface for ops that can run on a subset of their rows at a time. Compiler passes use it to lower a
/// step's peak memory.
class Divisible {
 public:
  /// Marks an operand that is not divided. Every part reads all of such an input, and such an output is the
  /// sum of the parts' results.
  static constexpr int whole = -1;

  /// Says how to divide the op into `rows` equal rows. For each input and then each output, returns the axis
  /// at which the rows start, or `whole`. Returns an empty list if the op cannot be divided into that many
  /// rows.
  virtual std::vector<int> row_axes(const Signature& signature, std::int64_t rows) const = 0;
  /// Returns the op that computes `count` of the rows, with a first output of shape `result`. Returns null if
  /// this op can be used unchanged.
  virtual std::shared_ptr<const Op> for_rows(std::int64_t /*count*/, std::int64_t /*rows*/,
                                             const Shape& /*result*/) const {
    return nullptr;
  }

 protected:
  ~Divisible() = default;

  /// Implements row_axes() for an op whose operands all start with the same `positions` independent
  /// positions.
  static std::vector<int> first_axes(const Signature& signature, std::int64_t positions, std::int64_t rows) {
    return std::vector<int>(positions % rows == 0 ? signature.inputs.size() + signature.outputs.size() : 0,
                            0);
  }
};

}  // namespace tare
