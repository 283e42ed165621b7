#include "libraries/cudnn_plan.h"

#include <tare/core/bytes.h>

#include <array>

#include "runtime/environment.h"
#include "runtime/fail.h"
#include "runtime/log.h"

static_assert(CUDNN_VERSION >= 90800, "Tare needs cuDNN 9.8 or later");

namespace tare::cuda {
namespace {

// Recent versions of cuDNN 9 deprecate these, and early ones need them.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
constexpr auto graph_handle = CUDNN_ATTR_OPERATIONGRAPH_HANDLE;
constexpr auto plan_handle = CUDNN_ATTR_EXECUTION_PLAN_HANDLE;
#pragma GCC diagnostic pop

Descriptor describe_graph(const Descriptor& operation, const PlanTarget& target) {
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation);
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

bool compiles_at_run_time(const Descriptor& engine) {
  std::array<cudnnBackendBehaviorNote_t, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT> notes{};
  const std::int64_t count =
      engine.read(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, notes.size(), notes.data());
  return std::count(notes.begin(), notes.begin() + count, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0;
}

bool is_faithful(const Descriptor& engine, bool refuses_tensor_cores) {
  std::array<cudnnBackendNumericalNote_t, CUDNN_NUMERICAL_NOTE_TYPE_COUNT> notes{};
  const std::int64_t count =
      engine.read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, notes.size(), notes.data());
  return std::none_of(notes.begin(), notes.begin() + count, [&](cudnnBackendNumericalNote_t note) {
    if (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE) return refuses_tensor_cores;
    return note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC ||
           note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
           note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION || note == CUDNN_NUMERICAL_NOTE_FFT ||
           note == CUDNN_NUMERICAL_NOTE_WINOGRAD;
  });
}

std::optional<Plan> try_plan(const Descriptor& configuration, const PlanTarget& target) {
  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  if (const auto* handle = std::get_if<cudnnHandle_t>(&target))
    plan.set(plan_handle, CUDNN_TYPE_HANDLE, *handle);
  if (const auto* card = std::get_if<Descriptor>(&target))
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, *card);
  if (!plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration).try_finalize()) return std::nullopt;
  std::int64_t workspace = 0;
  plan.read(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &workspace);
  return Plan{plan, static_cast<std::size_t>(workspace)};
}

}  // namespace

cudnnDataType_t cudnn_type(DType dtype) {
  if (dtype == float32 || dtype == float64) return dtype == float32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
  return dtype == float16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
}

// cuDNN lists the axes as N, C, H, W whatever the layout, which the strides carry. Filters are K, C, R, S
// likewise.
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

std::optional<Plan> first_plan(const std::string& what, const Descriptor& operation,
                               bool refuses_tensor_cores, std::size_t limit, const PlanTarget& target) {
  const bool may_compile = environment_switch("TARE_CUDNN_JIT", true);
  const Descriptor graph = describe_graph(operation, target);
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const Descriptor& configuration : suggested_engines(graph, mode, target)) {
      const Descriptor engine =
          configuration.read(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
      if (!is_faithful(engine, refuses_tensor_cores) || (!may_compile && compiles_at_run_time(engine)))
        continue;
      auto found = try_plan(configuration, target);
      std::int64_t index = 0;
      engine.read(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &index);
      write_log(LogLevel::debug,
                text("{}: cuDNN's engine {} {}", what, index,
                     found ? text("needs {}", Bytes(found->workspace_bytes)) : "cannot be planned"));
      if (found && found->workspace_bytes <= limit) return found;
    }
  }
  return std::nullopt;
}

}  // namespace tare::cuda
