// Several element-wise steps over `count` positions, fused into one op. Each step computes and rounds exactly
// as its Elementwise op would, so the results are bit-identical. Only sums differ: they add in another order,
// in float64.
//
// Operands may differ in shape. Position i is element i of each operand in row-major order, and inputs arrive
// already broadcast. The outputs are the stored results, followed by the sums in the order of their steps.
// All sums are over the same axis, and a GPU supports only one sum.
#pragma once

#include <tare/core/op.h>

#include <algorithm>

namespace tare {

/// A sum over the middle axis of [outer, extent, inner].
struct Summation {
  friend bool operator==(const Summation&, const Summation&) = default;
  std::int64_t outer, extent, inner;
  double divisor;
};

/// An interface for an op that may be a sum, which a Fused op can then compute as its last step.
struct MaySum {
  virtual ~MaySum() = default;
  virtual std::optional<Summation> summation() const = 0;
};

struct TARE_BACK_END_API Fused : Op {
  /// These limits keep down a kernel's number of parameters, and of tiles or registers.
  static constexpr std::size_t most_operands = 32;
  static constexpr int most_live_steps = 32;

  struct Value {
    enum class Kind : std::uint8_t { input, step, constant };
    Kind kind = Kind::constant;
    int index = 0;
    Scalar number = {};
  };

  struct Step {
    std::string_view function;
    DType compute, result;
    std::vector<Value> operands = {};
    int output = -1;  ///< The output in which the result is stored, or -1.
    bool is_summed = false;
  };

  std::string_view name() const override { return "fused"; }
  std::string settings() const override;
  Traits traits() const override { return {.differentiable = false, .strided = true}; }
  void attributes(Attributes& list) const override { list.add("formula", settings()); }
  Specs infer(const Specs& /*inputs*/) const override { return outputs; }

  int sums() const { return static_cast<int>(std::ranges::count(steps, true, &Step::is_summed)); }
  /// Returns true if no step reads the input after the output is stored.
  bool may_overwrite(int input, int output) const override;
  /// Returns the largest number of step results that are waiting to be read at the same time.
  int live_steps() const;

  std::int64_t count = 0;
  std::vector<Step> steps;
  std::optional<Summation> sum;
  Specs outputs;
};

}  // namespace tare
