// Chooses the engine with which cuDNN runs a graph of operations. Planning needs no GPU, so it also works for
// a card that is only described.
#pragma once

#include <functional>
#include <optional>
#include <variant>

#include <tare/core/op.h>

#include "libraries/cudnn_descriptor.h"

namespace tare::cuda {

/// The GPU to plan for: a cuDNN handle, or a finalised DEVICEPROP descriptor that describes a card.
using PlanTarget = std::variant<cudnnHandle_t, Descriptor>;

/// A plan's tensors have consecutive ids, starting from this one.
inline constexpr std::int64_t first_tensor_id = 1;

/// A graph of operations, and the constraints on its plan.
struct PlanRequest {
  PlanRequest(const Op& op, const Signature& signature, std::vector<Descriptor> operations, bool allows_tf32,
              std::size_t limit);

  /// Everything that the plan depends on, except the card and the library versions.
  std::string description;
  std::vector<Descriptor> operations;
  bool refuses_tensor_cores;  ///< Set for float32 without TF32, since tensor cores would round to TF32.
  bool saves_workspace;
  bool may_compile;
  std::size_t limit;  ///< The largest workspace allowed, in bytes.
};

/// One way to run a graph.
struct Engine {
  Descriptor configuration;
  std::int64_t index;
  bool uses_tensor_cores;
  bool compiles;  ///< Planning this engine runs NVRTC, which can take a second.
  /// The engine is deterministic, and loses no precision to a narrower type, an FFT or Winograd's method.
  bool is_faithful;
};

struct Plan {
  Descriptor plan;
  std::size_t workspace_bytes;
  std::optional<Engine> engine = {};  ///< Unknown for a plan that was read from JSON.
};

cudnnDataType_t cudnn_type(DType dtype);
/// Describes a contiguous, channels-last tensor with four axes.
Descriptor describe_tensor(const TensorSpec& spec, std::int64_t id);

/// Calls `visit` with the engines that cuDNN's heuristics suggest, the best first, until it returns true.
void for_each_engine(const std::vector<Descriptor>& operations, const PlanTarget& target,
                     const std::function<bool(const Engine&)>& visit);
std::optional<Plan> try_plan(const Engine& engine, const PlanTarget& target);

/// Returns the plan of the first faithful engine that meets the request. If the request saves workspace, a
/// later engine replaces it when that at least halves the workspace without giving up tensor cores.
std::optional<Plan> choose_plan(const PlanRequest& request, const PlanTarget& target);

/// Serialises a plan with its compiled kernels. Returns nullopt if cuDNN cannot serialise it.
std::optional<std::string> to_json(const Plan& plan);
/// Restores a plan from to_json(). Returns nullopt if cuDNN rejects the JSON.
std::optional<Plan> plan_from_json(const std::string& json, cudnnHandle_t handle);

}  // namespace tare::cuda
