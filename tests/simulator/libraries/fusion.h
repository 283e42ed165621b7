// Graphs of matrix products, pointwise operations, reductions and transposes, run one whole step at a time.
#pragma once

#include <cudnn.h>

#include "simulator/libraries/operand.h"

namespace tare::simulator {

struct Fusion {
  enum class Place : std::uint8_t { device, host, nowhere };  ///< The last two are by-value and virtual.
  enum class Kind : std::uint8_t { matmul, pointwise, reduction, transpose };
  static constexpr int absent = -1;

  struct Step {
    Kind kind = Kind::matmul;
    int mode = 0;  ///< A cudnnPointwiseMode_t or a cudnnReduceTensorOp_t.
    /// Indices of tensors: A, B and the overrides of M, N and K, or else X, B and T.
    std::array<int, 5> inputs{absent, absent, absent, absent, absent};
    int output = absent;
    int axis = 0;                        ///< Of GEN_INDEX.
    std::array<double, 2> alphas{1, 1};  ///< The factors of a pointwise X and B.
    double padding = 0;                  ///< What a product holds beyond its overrides.
  };

  std::vector<Operand> tensors;
  std::vector<Place> places;  ///< One for each tensor.
  std::vector<Step> steps;    ///< Each comes after those that make its inputs.

  /// Null for an input of the graph.
  const Step* maker_of(int tensor) const;
};

struct PointwiseMode {
  cudnnPointwiseMode_t mode;
  int inputs;
  double (*apply)(double x, double b, double t);
};

/// Null if the mode is not simulated.
const PointwiseMode* find_pointwise_mode(std::int64_t mode);

/// Reads the by-value scalars at once, checks the other pointers and queues the work. Products round their
/// operands to `product_type`. `spoil`, unless it is null, changes each output before it is stored.
cudaError_t submit_fusion(const std::string& call, cudaStream_t stream, const Fusion& fusion,
                          cudaDataType product_type, Workspace workspace,
                          void (*spoil)(Values&, cudaDataType));

}  // namespace tare::simulator
