// Element-wise steps over `count` positions, as one op. Each step computes and rounds as its Elementwise
// would, so fusion changes no bit; only a sum adds in another order, in float64.
//
// Operands may differ in shape. Position i is the ith element of each in row-major order, and inputs come
// already broadcast. The outputs are the stores, then the sums in the order of their steps. All sums are
// over the same axis, and a GPU takes only one.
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

/// How an op outside core says that it can close a Fused op.
struct MaySum {
  virtual ~MaySum() = default;
  virtual std::optional<Summation> summation() const = 0;
};

struct TARE_BACK_END_API Fused : Op {
  /// So that a kernel's parameters, and its tiles or registers, stay few.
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
    int output = -1;  ///< Where it is stored, if anywhere.
    bool is_summed = false;
  };

  std::string_view name() const override { return "fused"; }
  std::string settings() const override;
  Traits traits() const override { return {.differentiable = false, .strided = true}; }
  void attributes(Attributes& list) const override { list.add("formula", settings()); }
  Specs infer(const Specs& /*inputs*/) const override { return outputs; }

  int sums() const { return static_cast<int>(std::ranges::count(steps, true, &Step::is_summed)); }
  /// Whether no step reads the input after the output is stored.
  bool may_overwrite(int input, int output) const override;
  /// The most results of steps that are waiting to be read at once.
  int live_steps() const;

  std::int64_t count = 0;
  std::vector<Step> steps;
  std::optional<Summation> sum;
  Specs outputs;
};

}  // namespace tare
