#pragma once

#include <tare/core/op.h>

namespace tare {

/// An op that can be run on some of its rows at a time, which lets the passes lower a step's peak.
class Divisible {
 public:
  /// Every part reads all of such an input. Such an output is the sum of what the parts give.
  static constexpr int whole = -1;

  /// For each input and then each output: the axis at which `rows` equal rows start, or `whole`. Empty if the
  /// op cannot be divided into that many.
  virtual std::vector<int> row_axes(const Signature& signature, std::int64_t rows) const = 0;
  /// The op for `count` of the rows, whose first output has the shape `result`. Null if this op serves as it
  /// is.
  virtual std::shared_ptr<const Op> for_rows(std::int64_t /*count*/, std::int64_t /*rows*/,
                                             const Shape& /*result*/) const {
    return nullptr;
  }

 protected:
  ~Divisible() = default;

  /// For an op whose operands all start with the same `positions`, which it keeps apart.
  static std::vector<int> first_axes(const Signature& signature, std::int64_t positions, std::int64_t rows) {
    return std::vector<int>(positions % rows == 0 ? signature.inputs.size() + signature.outputs.size() : 0,
                            0);
  }
};

}  // namespace tare
