// Choosing how cuDNN runs a graph of operations. This touches no GPU, so it can be done for a card
// that is only described.
#pragma once

#include <functional>
#include <optional>
#include <variant>

#include <tare/core/op.h>

#include "libraries/cudnn_descriptor.h"

namespace tare::cuda {

/// The GPU of a handle, or a finalised DEVICEPROP descriptor.
using PlanTarget = std::variant<cudnnHandle_t, Descriptor>;

/// The tensors that a plan is run on are numbered in order.
inline constexpr std::int64_t first_tensor_id = 1;

/// A graph, and what a plan for it must keep to.
struct PlanRequest {
  PlanRequest(const Op& op, const Signature& signature, std::vector<Descriptor> operations, bool allows_tf32,
              std::size_t limit);

  std::string description;  ///< Of all that the plan depends on but the card and the libraries.
  std::vector<Descriptor> operations;
  bool refuses_tensor_cores;  ///< They make TF32 of float32.
  bool saves_workspace;
  bool may_compile;
  std::size_t limit;  ///< Of the workspace.
};

/// One way to run a graph.
struct Engine {
  Descriptor configuration;
  std::int64_t index;
  bool uses_tensor_cores;
  bool compiles;  ///< Planning it runs NVRTC, for up to a second.
  /// It is deterministic, and does not lose precision to a narrower type, an FFT or Winograd's method.
  bool is_faithful;
};

struct Plan {
  Descriptor plan;
  std::size_t workspace_bytes;
  std::optional<Engine> engine = {};  ///< Unknown for a plan that was read from JSON.
};

cudnnDataType_t cudnn_type(DType dtype);
/// For a contiguous tensor of four axes, channels last.
Descriptor describe_tensor(const TensorSpec& spec, std::int64_t id);

/// Calls `visit` with the engines that cuDNN's heuristics suggest, the best first, until it returns true.
void for_each_engine(const std::vector<Descriptor>& operations, const PlanTarget& target,
                     const std::function<bool(const Engine&)>& visit);
std::optional<Plan> try_plan(const Engine& engine, const PlanTarget& target);

/// The plan of the first faithful engine that keeps to the request. To save workspace, a later engine takes
/// its place if it needs half as much or less, but never one that leaves the tensor cores.
std::optional<Plan> choose_plan(const PlanRequest& request, const PlanTarget& target);

/// With its compiled kernels. Absent if cuDNN cannot write this plan.
std::optional<std::string> to_json(const Plan& plan);
/// Absent if cuDNN refuses the text.
std::optional<Plan> plan_from_json(const std::string& json, cudnnHandle_t handle);

}  // namespace tare::cuda
