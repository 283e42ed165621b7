// The ways in which the simulated cuDNN offers to run an operation.
#pragma once

#include <cudnn.h>

#include <map>
#include <optional>
#include <span>

#include "simulator/libraries/batch_norm.h"
#include "simulator/libraries/convolution.h"
#include "simulator/libraries/fusion.h"

namespace tare::simulator {

/// All that an operation or a graph says, and the device that it is planned for.
struct Problem {
  Convolution convolution;
  std::optional<BatchNorm> norm;    ///< In place of the convolution.
  std::optional<Fusion> fusion;     ///< Likewise.
  std::map<std::int64_t, int> ids;  ///< Of each tensor that is not virtual, with its index.
  cudaDataType compute_type = CUDA_R_32F;
  double alpha = 1, beta = 0;
  int device = 0;

  std::span<Operand> tensors() {
    if (fusion) return fusion->tensors;
    return norm ? std::span<Operand>(norm->tensors) : convolution.tensors;
  }
};

/// A norm has engines only if its channels fill whole vectors of this size.
constexpr std::int64_t norm_vector_bytes = 16;

struct Engine {
  cudnnBackendHeurMode_t mode;
  std::optional<cudnnBackendNumericalNote_t> note = std::nullopt, second_note = std::nullopt;
  std::int64_t (*workspace_bytes)(const Problem&) = [](const Problem&) { return std::int64_t{0}; };
  bool can_be_planned = true;
  bool compiles = false;  ///< At run time.
};

/// All for that kind of operation. A query for the number of results counts these and, as in cuDNN, fewer may
/// then be delivered.
std::span<const Engine> candidates(const Problem& problem);

std::int64_t index_of(const Engine& engine, const Problem& problem);

/// Best first.
std::vector<const Engine*> engines_for(const Problem& problem, cudnnBackendHeurMode_t mode);

/// The problem's tensors must have their pointers.
cudaError_t run_engine(const Engine& engine, const Problem& problem, void* workspace, cudaStream_t stream);

}  // namespace tare::simulator
