// What descriptors mean: finalizing each kind, and executing a plan.
#include <algorithm>

#include "simulator/libraries/cudnn_descriptor.h"
#include "simulator/libraries/cudnn_plan_json.h"

namespace tare::simulator {
namespace {

/// The names that each kind of operation has for the same things.
struct Operation {
  Tensor result;
  std::array<const char*, 3> roles;
  std::array<cudnnBackendAttributeName_t, 3> tensors;
  cudnnBackendAttributeName_t convolution, alpha, beta;
};

constexpr Operation forward_operation{
    tensor_y,
    {"x", "w", "y"},
    {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y},
    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
};
constexpr Operation backward_data_operation{
    tensor_x,
    {"dx", "w", "dy"},
    {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY},
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
};
constexpr Operation backward_filter_operation{
    tensor_w,
    {"x", "dw", "dy"},
    {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY},
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
};

template <std::size_t Size>
std::array<std::int64_t, Size> per_axis(const Descriptor& descriptor, cudnnBackendAttributeName_t name,
                                        std::int64_t least) {
  const auto& integers = descriptor.at(name).integers;
  if (integers.size() != Size || std::ranges::min(integers) < least) {
    refuse(CUDNN_STATUS_BAD_PARAM, "attribute " + std::to_string(name) + " needs " + std::to_string(Size) +
                                       " elements of at least " + std::to_string(least));
  }
  std::array<std::int64_t, Size> array{};
  std::ranges::copy(integers, array.begin());
  return array;
}

cudaDataType tensor_type(std::int64_t type) {
  if (type == CUDNN_DATA_INT32) return CUDA_R_32I;
  return type == CUDNN_DATA_BOOLEAN ? CUDA_R_8U : element_type(type);
}

/// The part of a problem that a convolution descriptor gives.
Problem read_convolution(const Descriptor& descriptor) {
  require(descriptor.integer(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS) == 2, "only two spatial axes are simulated",
          CUDNN_STATUS_NOT_SUPPORTED);
  const std::int64_t mode = descriptor.integer(CUDNN_ATTR_CONVOLUTION_CONV_MODE);
  require(mode == CUDNN_CONVOLUTION || mode == CUDNN_CROSS_CORRELATION, "no such convolution mode");
  per_axis<2>(descriptor, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, 0);
  Problem problem;
  problem.compute_type = element_type(descriptor.integer(CUDNN_ATTR_CONVOLUTION_COMP_TYPE));
  problem.convolution.padding = per_axis<2>(descriptor, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 0);
  problem.convolution.stride = per_axis<2>(descriptor, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 1);
  problem.convolution.dilation = per_axis<2>(descriptor, CUDNN_ATTR_CONVOLUTION_DILATIONS, 1);
  problem.convolution.flips_filter = mode == CUDNN_CONVOLUTION;
  return problem;
}

void check_shapes(const Convolution& c, const std::vector<std::int64_t>& post_padding) {
  const auto& [x, w, y] = c.tensors;
  require(y.sizes[0] == x.sizes[0], "x and y differ in batch size");
  require(y.sizes[1] == w.sizes[0], "y does not have a channel for each filter");
  require(x.sizes[1] % w.sizes[1] == 0 && w.sizes[0] % (x.sizes[1] / w.sizes[1]) == 0,
          "the channels do not divide into groups");
  for (int axis = 0; axis < 2; ++axis) {
    const std::int64_t padded = c.padding[axis] + x.sizes[2 + axis] + post_padding[axis];
    const std::int64_t window = (w.sizes[2 + axis] - 1) * c.dilation[axis] + 1;
    require(window <= padded, "the filter is larger than the padded input");
    require(y.sizes[2 + axis] == (padded - window) / c.stride[axis] + 1, "y has the wrong height or width");
  }
  require(std::ranges::none_of(c.tensors, &Operand::overlaps_itself), "a tensor has overlapping strides");
  require(w.span() == w.count(), "the filter has gaps");
}

Problem read_operation(const Descriptor& descriptor, const Operation& names) {
  const Descriptor& convolution = descriptor.part(names.convolution);
  Problem problem = convolution.problem;
  problem.convolution.result = names.result;
  problem.alpha = descriptor.at(names.alpha).real;
  problem.beta = descriptor.at(names.beta).real;
  for (const Tensor which : {tensor_x, tensor_w, tensor_y}) {
    read_into(problem, which, descriptor.part(names.tensors[which]), names.roles[which]);
  }
  check_shapes(problem.convolution, convolution.at(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS).integers);
  return problem;
}

/// The device that a graph or a plan is for. Its handle, if it has one, must still be fit for use.
int planned_device(const Descriptor& descriptor, cudnnBackendAttributeName_t name) {
  void* const handle = descriptor.pointer_or_null(name);
  return handle == nullptr ? current_device() : Use<CudnnHandle>(handle)->device;
}

void expect_device(const Problem& problem, int device) {
  if (problem.device == device) return;
  violation("a cuDNN graph for device " + std::to_string(problem.device) + " is used on device " +
            std::to_string(device));
}

void finalize_plan(Descriptor& plan) {
  constexpr auto json = CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION;
  constexpr auto configuration = CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG;
  if (plan.values.contains(json)) {
    require_simulated(!plan.values.contains(configuration),
                      "a plan has both text and an engine configuration");
    require(plan.values.contains(plan_handle), "a plan that is read from text needs a handle");
    plan_from_json(plan, plan.at(json).text, planned_device(plan, plan_handle));
    return;
  }
  plan.problem = plan.part(configuration).problem;
  plan.engine = plan.part(configuration).engine;
  expect_device(plan.problem, planned_device(plan, plan_handle));
  require(plan.engine->can_be_planned, "this engine cannot run the graph", CUDNN_STATUS_NOT_SUPPORTED_SHAPE);
  if (plan.engine->compiles) count_call("cudnn compilation");
}

void finalize(Descriptor& d) {
  switch (d.type) {
    case CUDNN_BACKEND_TENSOR_DESCRIPTOR: read_tensor(d, "the tensor"); break;
    case CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR: d.problem = read_convolution(d); break;
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
      d.problem = read_operation(d, forward_operation);
      break;
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
      d.problem = read_operation(d, backward_data_operation);
      break;
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
      d.problem = read_operation(d, backward_filter_operation);
      break;
    case CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR: d.problem = read_norm(d); break;
    case CUDNN_BACKEND_MATMUL_DESCRIPTOR:
    case CUDNN_BACKEND_POINTWISE_DESCRIPTOR:
    case CUDNN_BACKEND_REDUCTION_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR: check_fusion_part(d); break;
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR: {
      const Value& parts = d.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
      const Problem& first = parts.descriptors[0]->problem;  // Only a convolution or a norm has its own.
      d.problem = parts.descriptors.size() == 1 && !first.ids.empty() ? first : read_fusion(parts);
      d.problem.device = planned_device(d, graph_handle);
      break;
    }
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR: {
      const std::int64_t mode = d.integer(CUDNN_ATTR_ENGINEHEUR_MODE);
      require(mode == CUDNN_HEUR_MODE_A || mode == CUDNN_HEUR_MODE_FALLBACK,
              "only modes A and FALLBACK are simulated", CUDNN_STATUS_NOT_SUPPORTED);
      d.problem = d.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH).problem;
      count_call("cudnn heuristic");
      break;
    }
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR: finalize_plan(d); break;
    case CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR:
      require(d.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS).integers.size() ==
                  d.at(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).pointers.size(),
              "the numbers of ids and pointers differ");
      break;
    default: refuse(CUDNN_STATUS_NOT_SUPPORTED, "only engines that come from the heuristics are simulated");
  }
}

/// Gives each tensor its pointer from the pack.
Problem bind_pointers(Problem problem, const Descriptor& pack) {
  const auto& ids = pack.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS).integers;
  require(ids.size() == problem.ids.size(), "the variant pack and the graph differ in their number of ids");
  for (const auto& [id, index] : problem.ids) {
    const auto place = std::ranges::find(ids, id) - ids.begin();
    require(place < std::ssize(ids), "the variant pack's ids are not those of the graph");
    problem.tensors()[index].data = pack.at(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).pointers[place];
  }
  return problem;
}

}  // namespace

Fusion::Place place_of(const Descriptor& tensor) {
  const auto is = [&](auto flag) { return tensor.values.contains(flag) && tensor.integer(flag) != 0; };
  if (!is(CUDNN_ATTR_TENSOR_IS_BY_VALUE))
    return is(CUDNN_ATTR_TENSOR_IS_VIRTUAL) ? Fusion::Place::nowhere : Fusion::Place::device;
  require(!is(CUDNN_ATTR_TENSOR_IS_VIRTUAL), "a virtual tensor cannot be passed by value");
  return Fusion::Place::host;
}

Operand read_tensor(const Descriptor& tensor, const char* role) {
  Operand operand{
      .role = role,
      .type = tensor_type(tensor.integer(CUDNN_ATTR_TENSOR_DATA_TYPE)),
      .sizes = {1, 1, 1, 1},
      .strides = {1, 1, 1, 1},
      .alignment = tensor.integer(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT),
  };
  const bool by_value = place_of(tensor) == Fusion::Place::host;
  const auto& sizes = tensor.at(CUDNN_ATTR_TENSOR_DIMENSIONS).integers;
  if (!by_value || sizes != std::vector<std::int64_t>{1}) {
    require_simulated(sizes.size() == 4, "only tensors of four axes are simulated");
    operand.sizes = per_axis<4>(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, 1);
    operand.strides = per_axis<4>(tensor, CUDNN_ATTR_TENSOR_STRIDES, 0);
  }
  require(operand.alignment > 0 && operand.alignment % element_size(operand.type) == 0,
          "the alignment is not a multiple of the element size");
  require(!by_value || operand.count() == 1, "only scalars can be passed by value");
  return operand;
}

void read_into(Problem& problem, int index, const Descriptor& tensor, const char* role, bool by_value) {
  require_simulated(place_of(tensor) != Fusion::Place::nowhere,
                    "convolutions and norms are only simulated alone");
  element_type(tensor.integer(CUDNN_ATTR_TENSOR_DATA_TYPE));  // Refuses integers and booleans.
  if ((place_of(tensor) == Fusion::Place::host) != by_value) {
    refuse(CUDNN_STATUS_BAD_PARAM,
           std::string(role) + (by_value ? " must" : " cannot") + " be passed by value");
  }
  require(problem.ids.emplace(tensor.integer(CUDNN_ATTR_TENSOR_UNIQUE_ID), index).second,
          "two tensors have the same id");
  problem.tensors()[index] = read_tensor(tensor, role);
}

}  // namespace tare::simulator

using namespace tare::simulator;

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  return cudnn_call("cudnnBackendFinalize", [&] {
    Descriptor& target = find_descriptor(descriptor);
    require(!target.finalized, "the descriptor is finalized already");
    finalize(target);
    target.finalized = true;
  });
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack) {
  return cudnn_call("cudnnBackendExecute", [&] {
    const auto use = use_handle(handle);
    const Descriptor& plan = find_descriptor(executionPlan);
    const Descriptor& pack = find_descriptor(variantPack);
    expect_type(plan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    expect_type(pack, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    require_finalized(plan);
    require_finalized(pack);
    expect_device(plan.problem, use->device);
    require_launched(run_engine(*plan.engine, bind_pointers(plan.problem, pack),
                                pack.pointer_or_null(CUDNN_ATTR_VARIANT_PACK_WORKSPACE), use->stream));
  });
}
