#include "libraries/cudnn_plan.h"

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

cudnnDataType_t cudnn_type(DType dtype) {
  if (dtype == float32 || dtype == float64) return dtype == float32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
  return dtype == float16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
}

/// cuDNN lists the axes as N, C, H, W whatever the layout, which the strides carry. Filters are K, C, R, S
/// likewise.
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

/// The number of groups is not stated: it follows from the channels of the images and of the filters.
Descriptor describe_window(const Window& window, DType dtype) {
  const Slide& r = window.rows;
  const Slide& c = window.columns;
  return Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
           dtype == float64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {2})
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {r.before, c.before})
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {r.after, c.after})
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, {r.dilation, c.dilation})
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {r.stride, c.stride})
      .finalize();
}

/// What each pass calls its attributes.
struct OperationNames {
  cudnnBackendDescriptorType_t type;
  cudnnBackendAttributeName_t alpha, beta, window, x, w, y;
};
// clang-format off
#define TARE_NAMES(OPERATION, PASS, X, W, Y) \
  OperationNames{CUDNN_BACKEND_OPERATION_CONVOLUTION_##OPERATION##_DESCRIPTOR, \
   CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_BETA, \
   CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_##X, \
   CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_##W, CUDNN_ATTR_OPERATION_CONVOLUTION_##PASS##_##Y}
constexpr std::array operation_names = {TARE_NAMES(FORWARD, FORWARD, X, W, Y),
                                        TARE_NAMES(BACKWARD_DATA, BWD_DATA, DX, W, DY),
                                        TARE_NAMES(BACKWARD_FILTER, BWD_FILTER, X, DW, DY)};
#undef TARE_NAMES
// clang-format on

Descriptor describe_graph(const Convolution& op, const Convolution::Roles<TensorSpec>& specs,
                          const PlanTarget& target) {
  const OperationNames& names = operation_names[static_cast<std::size_t>(op.pass)];
  Descriptor operation(names.type);
  operation.set(names.window, describe_window(op.window, specs.x.dtype))
      .set(names.x, describe_tensor(specs.x, tensor_ids[0]))
      .set(names.w, describe_tensor(specs.w, tensor_ids[1]))
      .set(names.y, describe_tensor(specs.y, tensor_ids[2]));
  if (specs.x.dtype == float64) {
    operation.set(names.alpha, CUDNN_TYPE_DOUBLE, 1.0).set(names.beta, CUDNN_TYPE_DOUBLE, 0.0);
  } else {
    operation.set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F).set(names.beta, CUDNN_TYPE_FLOAT, 0.0F);
  }
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation.finalize());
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

bool is_faithful(const Descriptor& engine, DType dtype) {
  std::array<cudnnBackendNumericalNote_t, CUDNN_NUMERICAL_NOTE_TYPE_COUNT> notes{};
  const std::int64_t count =
      engine.read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, notes.size(), notes.data());
  return std::none_of(notes.begin(), notes.begin() + count, [&](cudnnBackendNumericalNote_t note) {
    if (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE) return dtype == float32;  // That would be TF32.
    return note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC ||
           note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
           note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION || note == CUDNN_NUMERICAL_NOTE_FFT ||
           note == CUDNN_NUMERICAL_NOTE_WINOGRAD;
  });
}

std::optional<ConvolutionPlan> try_plan(const Descriptor& configuration, const PlanTarget& target) {
  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  if (const auto* handle = std::get_if<cudnnHandle_t>(&target))
    plan.set(plan_handle, CUDNN_TYPE_HANDLE, *handle);
  if (const auto* card = std::get_if<Descriptor>(&target))
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, *card);
  if (!plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration).try_finalize()) return std::nullopt;
  std::int64_t workspace = 0;
  plan.read(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &workspace);
  return ConvolutionPlan{plan, static_cast<std::size_t>(workspace)};
}

}  // namespace

std::optional<Convolution> evenly_padded(const Convolution& op) {
  const auto is_even = [](const Slide& slide) { return slide.before == slide.after; };
  if (op.pass != Convolution::Pass::input_gradient ||
      (is_even(op.window.rows) && is_even(op.window.columns))) {
    return std::nullopt;
  }
  Convolution even = op;
  for (Slide* slide : {&even.window.rows, &even.window.columns}) {
    slide->input += std::abs(slide->before - slide->after);
    slide->before = slide->after = std::min(slide->before, slide->after);
  }
  return even;
}

ConvolutionPlan plan_convolution(const Convolution& op, const Signature& signature,
                                 const PlanTarget& target) {
  const auto specs = op.roles(signature.inputs[0], signature.inputs[1], signature.outputs[0]);
  const std::size_t limit = specs.x.bytes() + specs.w.bytes() + specs.y.bytes() + (16_MiB).count();
  const bool may_compile = environment_switch("TARE_CUDNN_JIT", true);
  const Descriptor graph = describe_graph(op, specs, target);
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const Descriptor& configuration : suggested_engines(graph, mode, target)) {
      const Descriptor engine =
          configuration.read(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
      if (!is_faithful(engine, specs.x.dtype) || (!may_compile && compiles_at_run_time(engine))) continue;
      const auto found = try_plan(configuration, target);
      std::int64_t index = 0;
      engine.read(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &index);
      write_log(LogLevel::debug,
                text("{}: cuDNN's engine {} {}", op.settings(), index,
                     found ? text("needs {}", Bytes(found->workspace_bytes)) : "cannot be planned"));
      if (found && found->workspace_bytes <= limit) return *found;
    }
  }
  fail<DeviceError>(
      "{}: cuDNN has no deterministic engine for {} images of {} and filters of {} within {} of workspace",
      op.settings(), specs.x.dtype, specs.x.shape, specs.w.shape, Bytes(limit));
}

}  // namespace tare::cuda
