#include "libraries/cudnn_plan.h"

#include <tare/core/bytes.h>

#include <array>
#include <set>

#include "base/environment.h"
#include "base/fail.h"
#include "base/log.h"

static_assert(CUDNN_VERSION >= 90800, "Tare needs cuDNN 9.8 or later");

namespace tare::cuda {
namespace {

// Recent versions of cuDNN 9 deprecate these attributes, but early versions need them.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
constexpr auto graph_handle = CUDNN_ATTR_OPERATIONGRAPH_HANDLE;
constexpr auto plan_handle = CUDNN_ATTR_EXECUTION_PLAN_HANDLE;
#pragma GCC diagnostic pop

Descriptor describe_graph(const std::vector<Descriptor>& operations, const PlanTarget& target) {
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations);
  if (const auto* handle = std::get_if<cudnnHandle_t>(&target))
    graph.set(graph_handle, CUDNN_TYPE_HANDLE, *handle);
  return graph.finalize();
}

std::vector<Descriptor> suggested_engines(const Descriptor& graph, cudnnBackendHeurMode_t mode,
                                          const PlanTarget& target) {
  Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  if (const auto* card = std::get_if<Descriptor>(&target))
    heuristic.set(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, *card);
  if (!heuristic.try_finalize()) return {};
  const std::int64_t count =
      heuristic.read(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr);
  return heuristic.read(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, count);
}

template <class Note, std::size_t most>
std::set<Note> notes_of(const Descriptor& engine, cudnnBackendAttributeName_t name,
                        cudnnBackendAttributeType_t type) {
  std::array<Note, most> notes{};
  return {notes.begin(), notes.begin() + engine.read(name, type, most, notes.data())};
}

Engine engine_of(const Descriptor& configuration) {
  const Descriptor engine =
      configuration.read(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
  std::int64_t index = 0;
  engine.read(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &index);
  const auto behaviour = notes_of<cudnnBackendBehaviorNote_t, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT>(
      engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE);
  const auto numerics = notes_of<cudnnBackendNumericalNote_t, CUDNN_NUMERICAL_NOTE_TYPE_COUNT>(
      engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE);
  constexpr std::array unfaithful = {CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC,
                                     CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS,
                                     CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION,
                                     CUDNN_NUMERICAL_NOTE_FFT, CUDNN_NUMERICAL_NOTE_WINOGRAD};
  return {configuration, index, numerics.contains(CUDNN_NUMERICAL_NOTE_TENSOR_CORE),
          behaviour.contains(CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION),
          std::ranges::find_first_of(numerics, unfaithful) == numerics.end()};
}

std::optional<Plan> finalized(const Descriptor& plan, const std::optional<Engine>& engine) {
  if (!plan.try_finalize()) return std::nullopt;
  std::int64_t workspace = 0;
  plan.read(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &workspace);
  return Plan{plan, static_cast<std::size_t>(workspace), engine};
}

}  // namespace

cudnnDataType_t cudnn_type(DType dtype) {
  if (dtype == float32 || dtype == float64) return dtype == float32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
  return dtype == float16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
}

// cuDNN always lists the axes as N, C, H, W (K, C, R, S for filters). The strides express the actual layout.
Descriptor describe_tensor(const TensorSpec& spec, std::int64_t id) {
  const Shape& s = spec.shape;
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, cudnn_type(spec.dtype))
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, {s[0], s[3], s[1], s[2]})
      .set(CUDNN_ATTR_TENSOR_STRIDES, {s[1] * s[2] * s[3], 1, s[2] * s[3], s[3]})
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {static_cast<std::int64_t>(spec.alignment())})
      .finalize();
}

PlanRequest::PlanRequest(const Op& op, const Signature& signature, std::vector<Descriptor> operations,
                         bool allows_tf32, std::size_t limit)
    : description(op.settings()),
      operations(std::move(operations)),
      refuses_tensor_cores(signature.inputs[0].dtype == float32 && !allows_tf32),
      saves_workspace(signature.saves_workspace),
      may_compile(environment_switch("TARE_CUDNN_JIT", true)),
      limit(limit) {
  for (const Specs* specs : {&signature.inputs, &signature.outputs}) {
    for (const TensorSpec& spec : *specs)
      description += text(", {}{} aligned to {}", spec.dtype, spec.shape, spec.alignment());
  }
  description += text(", within {} bytes{}{}", limit, saves_workspace ? " or fewer" : "",
                      may_compile ? "" : ", without compiling");
}

void for_each_engine(const std::vector<Descriptor>& operations, const PlanTarget& target,
                     const std::function<bool(const Engine&)>& visit) {
  const Descriptor graph = describe_graph(operations, target);
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const Descriptor& configuration : suggested_engines(graph, mode, target)) {
      if (visit(engine_of(configuration))) return;
    }
  }
}

std::optional<Plan> try_plan(const Engine& engine, const PlanTarget& target) {
  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  if (const auto* handle = std::get_if<cudnnHandle_t>(&target))
    plan.set(plan_handle, CUDNN_TYPE_HANDLE, *handle);
  if (const auto* card = std::get_if<Descriptor>(&target))
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, *card);
  return finalized(plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine.configuration), engine);
}

std::optional<Plan> choose_plan(const PlanRequest& request, const PlanTarget& target) {
  std::optional<Plan> chosen;
  bool is_on_tensor_cores = false;
  for_each_engine(request.operations, target, [&](const Engine& engine) {
    // Never trade tensor cores for a smaller workspace: without them a convolution takes 10 to 100 times as
    // long. Nor is it worth compiling another engine just to learn its workspace size.
    if (!engine.is_faithful ||
        (engine.uses_tensor_cores ? request.refuses_tensor_cores : is_on_tensor_cores) ||
        (engine.compiles && (chosen || !request.may_compile))) {
      return false;
    }
    const std::optional<Plan> plan = try_plan(engine, target);
    write_log(LogLevel::debug,
              text("{}: cuDNN's engine {}{} {}", request.description, engine.index,
                   engine.uses_tensor_cores ? ", on tensor cores," : "",
                   plan ? text("needs {}", Bytes(plan->workspace_bytes)) : "cannot be planned"));
    if (!plan || plan->workspace_bytes > (chosen ? chosen->workspace_bytes / 2 : request.limit)) return false;
    chosen = plan;
    is_on_tensor_cores = engine.uses_tensor_cores;
    const std::size_t not_worth_saving = is_on_tensor_cores ? (1_MiB).count() : 0;
    return !request.saves_workspace || plan->workspace_bytes <= not_worth_saving;
  });
  return chosen;
}

std::optional<std::string> to_json(const Plan& plan) {
  try {
    constexpr auto name = CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION;
    std::string json(plan.plan.read(name, CUDNN_TYPE_CHAR, 0, nullptr), '\0');
    plan.plan.read(name, CUDNN_TYPE_CHAR, json.size(), json.data());
    return json;
  } catch (const DeviceError&) {
    return std::nullopt;
  }
}

std::optional<Plan> plan_from_json(const std::string& json, cudnnHandle_t handle) {
  try {
    return finalized(
        Descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
            .set(plan_handle, CUDNN_TYPE_HANDLE, handle)
            .set(CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, json.size(), json.data()),
        std::nullopt);
  } catch (const DeviceError&) {
    return std::nullopt;
  }
}

}  // namespace tare::cuda
