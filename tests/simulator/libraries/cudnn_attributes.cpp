// Creating descriptors, and writing and reading their attributes.
#include <algorithm>
#include <cstring>
#include <span>

#include "simulator/libraries/cudnn_descriptor.h"
#include "simulator/libraries/cudnn_plan_json.h"

namespace tare::simulator {
namespace {

constexpr auto tensor = CUDNN_BACKEND_TENSOR_DESCRIPTOR;
constexpr auto convolution = CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR;
constexpr auto forward = CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR;
constexpr auto backward_data = CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR;
constexpr auto backward_filter = CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR;
constexpr auto norm_forward = CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR;
constexpr auto norm_backward = CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR;
constexpr auto matmul_options = CUDNN_BACKEND_MATMUL_DESCRIPTOR;
constexpr auto pointwise_options = CUDNN_BACKEND_POINTWISE_DESCRIPTOR;
constexpr auto reduction_options = CUDNN_BACKEND_REDUCTION_DESCRIPTOR;
constexpr auto matmul = CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR;
constexpr auto pointwise = CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR;
constexpr auto reduction = CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR;
constexpr auto reshape = CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR;
constexpr auto graph = CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR;
constexpr auto heuristics = CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR;
constexpr auto configuration = CUDNN_BACKEND_ENGINECFG_DESCRIPTOR;
constexpr auto engine = CUDNN_BACKEND_ENGINE_DESCRIPTOR;
constexpr auto plan = CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
constexpr auto pack = CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR;

constexpr std::array operations{forward, backward_data, backward_filter, norm_forward, norm_backward,
                                matmul,  pointwise,     reduction,       reshape};

/// How many elements an attribute has.
enum Count : std::uint8_t { one, many };

struct Attribute {
  cudnnBackendDescriptorType_t owner;
  cudnnBackendAttributeName_t name;
  cudnnBackendAttributeType_t type;  ///< Where it is double, float will do.
  Count count = one;
  cudnnBackendDescriptorType_t part{};  ///< The type of the elements, if they are descriptors.
};

constexpr Attribute part(cudnnBackendDescriptorType_t owner, cudnnBackendAttributeName_t name,
                         cudnnBackendDescriptorType_t type, Count count = one) {
  return {owner, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, count, type};
}

constexpr Attribute writable[] = {
    {tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64},
    {tensor, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE},
    {tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64},
    {tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, many},
    {tensor, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, many},
    {tensor, CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN},
    {tensor, CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN},
    {convolution, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE},
    {convolution, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE},
    {convolution, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64},
    {convolution, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, many},
    {convolution, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, many},
    {convolution, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, many},
    {convolution, CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, many},
    {forward, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_DOUBLE},
    {forward, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_DOUBLE},
    part(forward, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, convolution),
    part(forward, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, tensor),
    part(forward, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, tensor),
    part(forward, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, tensor),
    {backward_data, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, CUDNN_TYPE_DOUBLE},
    {backward_data, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, CUDNN_TYPE_DOUBLE},
    part(backward_data, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, convolution),
    part(backward_data, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, tensor),
    part(backward_data, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, tensor),
    part(backward_data, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, tensor),
    {backward_filter, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, CUDNN_TYPE_DOUBLE},
    {backward_filter, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA, CUDNN_TYPE_DOUBLE},
    part(backward_filter, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, convolution),
    part(backward_filter, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, tensor),
    part(backward_filter, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, tensor),
    part(backward_filter, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, tensor),
    {norm_forward, CUDNN_ATTR_OPERATION_NORM_FWD_MODE, CUDNN_TYPE_NORM_MODE},
    {norm_forward, CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, CUDNN_TYPE_NORM_FWD_PHASE},
    part(norm_forward, CUDNN_ATTR_OPERATION_NORM_FWD_XDESC, tensor),
    part(norm_forward, CUDNN_ATTR_OPERATION_NORM_FWD_YDESC, tensor),
    part(norm_forward, CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC, tensor),
    part(norm_forward, CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC, tensor),
    part(norm_forward, CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC, tensor),
    part(norm_forward, CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC, tensor),
    part(norm_forward, CUDNN_ATTR_OPERATION_NORM_FWD_INPUT_RUNNING_MEAN_DESC, tensor),
    part(norm_forward, CUDNN_ATTR_OPERATION_NORM_FWD_INPUT_RUNNING_VAR_DESC, tensor),
    part(norm_forward, CUDNN_ATTR_OPERATION_NORM_FWD_OUTPUT_RUNNING_MEAN_DESC, tensor),
    part(norm_forward, CUDNN_ATTR_OPERATION_NORM_FWD_OUTPUT_RUNNING_VAR_DESC, tensor),
    part(norm_forward, CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC, tensor),
    part(norm_forward, CUDNN_ATTR_OPERATION_NORM_FWD_EXP_AVG_FACTOR_DESC, tensor),
    {norm_backward, CUDNN_ATTR_OPERATION_NORM_BWD_MODE, CUDNN_TYPE_NORM_MODE},
    part(norm_backward, CUDNN_ATTR_OPERATION_NORM_BWD_XDESC, tensor),
    part(norm_backward, CUDNN_ATTR_OPERATION_NORM_BWD_DYDESC, tensor),
    part(norm_backward, CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC, tensor),
    part(norm_backward, CUDNN_ATTR_OPERATION_NORM_BWD_SCALE_DESC, tensor),
    part(norm_backward, CUDNN_ATTR_OPERATION_NORM_BWD_DSCALE_DESC, tensor),
    part(norm_backward, CUDNN_ATTR_OPERATION_NORM_BWD_DBIAS_DESC, tensor),
    part(norm_backward, CUDNN_ATTR_OPERATION_NORM_BWD_MEAN_DESC, tensor),
    part(norm_backward, CUDNN_ATTR_OPERATION_NORM_BWD_INV_VARIANCE_DESC, tensor),
    part(norm_backward, CUDNN_ATTR_OPERATION_NORM_BWD_EPSILON_DESC, tensor),
    {matmul_options, CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE},
    {matmul_options, CUDNN_ATTR_MATMUL_PADDING_VALUE, CUDNN_TYPE_DOUBLE},
    part(matmul, CUDNN_ATTR_OPERATION_MATMUL_DESC, matmul_options),
    part(matmul, CUDNN_ATTR_OPERATION_MATMUL_ADESC, tensor),
    part(matmul, CUDNN_ATTR_OPERATION_MATMUL_BDESC, tensor),
    part(matmul, CUDNN_ATTR_OPERATION_MATMUL_CDESC, tensor),
    part(matmul, CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC, tensor),
    part(matmul, CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC, tensor),
    part(matmul, CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC, tensor),
    {pointwise_options, CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE},
    {pointwise_options, CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE},
    {pointwise_options, CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64},
    {pointwise_options, nan_propagation, nan_propagation_type},
    {pointwise, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, CUDNN_TYPE_DOUBLE},
    {pointwise, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, CUDNN_TYPE_DOUBLE},
    part(pointwise, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, pointwise_options),
    part(pointwise, CUDNN_ATTR_OPERATION_POINTWISE_XDESC, tensor),
    part(pointwise, CUDNN_ATTR_OPERATION_POINTWISE_BDESC, tensor),
    part(pointwise, CUDNN_ATTR_OPERATION_POINTWISE_TDESC, tensor),
    part(pointwise, CUDNN_ATTR_OPERATION_POINTWISE_YDESC, tensor),
    {reduction_options, CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE},
    {reduction_options, CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE},
    {reduction_options, CUDNN_ATTR_REDUCTION_IS_DETERMINISTIC, CUDNN_TYPE_BOOLEAN},
    part(reduction, CUDNN_ATTR_OPERATION_REDUCTION_DESC, reduction_options),
    part(reduction, CUDNN_ATTR_OPERATION_REDUCTION_XDESC, tensor),
    part(reduction, CUDNN_ATTR_OPERATION_REDUCTION_YDESC, tensor),
    part(reshape, CUDNN_ATTR_OPERATION_RESHAPE_XDESC, tensor),
    part(reshape, CUDNN_ATTR_OPERATION_RESHAPE_YDESC, tensor),
    {graph, graph_handle, CUDNN_TYPE_HANDLE},
    part(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, forward, many),  // Or any other operation.
    {heuristics, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE},
    part(heuristics, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph),
    {plan, plan_handle, CUDNN_TYPE_HANDLE},
    part(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration),
    {plan, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, many},
    {pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, many},
    {pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, many},
    {pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR},
};

constexpr Attribute readable[] = {
    part(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS, configuration, many),
    part(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, engine),
    {engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, many},
    {engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, many},
    {engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64},
    {plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64},
    {plan, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, many},
};

const Attribute& look_up(std::span<const Attribute> table, const Descriptor& descriptor,
                         cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type) {
  const auto found = std::ranges::find(table, name, &Attribute::name);
  const std::string subject = "attribute " + std::to_string(name);
  if (found == table.end()) refuse(CUDNN_STATUS_NOT_SUPPORTED, subject + " is not simulated for this call");
  if (found->owner != descriptor.type) refuse(CUDNN_STATUS_BAD_PARAM, subject + " is another descriptor's");
  if (type != found->type && (type != CUDNN_TYPE_FLOAT || found->type != CUDNN_TYPE_DOUBLE)) {
    refuse(CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE, subject + " does not have type " + std::to_string(type));
  }
  return *found;
}

/// Copies bytes, because the caller's elements may be enumerations or pointers of any type.
template <class T>
std::vector<T> copy_elements(const void* elements, std::int64_t count) {
  std::vector<T> copy(count);
  std::memcpy(static_cast<void*>(copy.data()), elements, count * sizeof(T));
  return copy;
}

Value read_value(const Attribute& attribute, cudnnBackendAttributeType_t type, std::int64_t count,
                 const void* elements) {
  Value value;
  switch (type) {
    case CUDNN_TYPE_INT64: value.integers = copy_elements<std::int64_t>(elements, count); break;
    case CUDNN_TYPE_BOOLEAN: value.integers.push_back(copy_elements<std::uint8_t>(elements, count)[0]); break;
    case CUDNN_TYPE_CHAR: value.text.assign(static_cast<const char*>(elements), count); break;
    case CUDNN_TYPE_FLOAT: value.real = read_element(CUDA_R_32F, elements); break;
    case CUDNN_TYPE_DOUBLE: value.real = read_element(CUDA_R_64F, elements); break;
    case CUDNN_TYPE_VOID_PTR: value.pointers = copy_elements<void*>(elements, count); break;
    case CUDNN_TYPE_HANDLE:
      value.pointers = copy_elements<void*>(elements, count);
      use_handle(static_cast<cudnnHandle_t>(value.pointers[0]));
      break;
    case CUDNN_TYPE_BACKEND_DESCRIPTOR:
      for (void* const element : copy_elements<void*>(elements, count)) {
        const Descriptor& given = find_descriptor(element);
        const bool is_operation = std::ranges::count(operations, given.type) > 0;
        if (attribute.part != forward || !is_operation) expect_type(given, attribute.part);
        require_finalized(given);
        value.descriptors.push_back(std::make_shared<Descriptor>(given));
      }
      break;
    default: value.integers.push_back(copy_elements<int>(elements, count)[0]);
  }
  return value;
}

/// Delivers engines into descriptors that the caller has created, which come out finalized.
std::int64_t deliver(const std::vector<const Engine*>& engines, const Problem& problem,
                     cudnnBackendDescriptorType_t type, std::int64_t room, void* elements) {
  const std::int64_t count = std::min<std::int64_t>(room, std::ssize(engines));
  for (std::int64_t i = 0; i < count; ++i) {
    Descriptor& target = find_descriptor(static_cast<cudnnBackendDescriptor_t*>(elements)[i]);
    expect_type(target, type);
    require(!target.finalized, "a descriptor that is to receive a result is finalized already");
    target = {type, {}, true, problem, engines[i]};
  }
  return count;
}

/// Returns how many elements were written or, given no room, how many to make room for.
std::int64_t get(const Descriptor& from, const Attribute& attribute, std::int64_t room, void* elements) {
  switch (attribute.name) {
    case CUDNN_ATTR_ENGINEHEUR_RESULTS: {
      if (room == 0) return std::ssize(candidates(from.problem));
      const auto mode = static_cast<cudnnBackendHeurMode_t>(from.integer(CUDNN_ATTR_ENGINEHEUR_MODE));
      return deliver(engines_for(from.problem, mode), from.problem, attribute.part, room, elements);
    }
    case CUDNN_ATTR_ENGINECFG_ENGINE:
      deliver({from.engine}, from.problem, attribute.part, room, elements);
      return 1;
    case CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE:
      if (!from.engine->compiles) return 0;
      if (room > 0)
        *static_cast<cudnnBackendBehaviorNote_t*>(elements) = CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
      return 1;
    case CUDNN_ATTR_ENGINE_GLOBAL_INDEX:
      if (room > 0) *static_cast<std::int64_t*>(elements) = index_of(*from.engine, from.problem);
      return 1;
    case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE: {
      std::int64_t count = 0;
      for (const auto& note : {from.engine->note, from.engine->second_note}) {
        if (note && count < room) static_cast<cudnnBackendNumericalNote_t*>(elements)[count] = *note;
        if (note && (count < room || room == 0)) ++count;
      }
      return count;
    }
    case CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION: {
      const std::string json = plan_to_json(from);  // It is counted and written without a terminator.
      require(room == 0 || room >= std::ssize(json), "there is too little room for the text",
              CUDNN_STATUS_BAD_PARAM_SIZE_INSUFFICIENT);
      if (room > 0) std::ranges::copy(json, static_cast<char*>(elements));
      return std::ssize(json);
    }
    default:
      if (room > 0) *static_cast<std::int64_t*>(elements) = from.engine->workspace_bytes(from.problem);
      return 1;
  }
}

}  // namespace
}  // namespace tare::simulator

using namespace tare::simulator;

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                                           cudnnBackendDescriptor_t* descriptor) {
  return cudnn_call("cudnnBackendCreateDescriptor", [&] {
    require(descriptor != nullptr, "there is nowhere to put the descriptor",
            CUDNN_STATUS_BAD_PARAM_NULL_POINTER);
    const auto owns = [&](const Attribute& attribute) { return attribute.owner == descriptorType; };
    if (std::ranges::none_of(writable, owns) && std::ranges::none_of(readable, owns)) {
      refuse(CUDNN_STATUS_NOT_SUPPORTED,
             "descriptor type " + std::to_string(descriptorType) + " is not simulated");
    }
    *descriptor = Registry<Descriptor>::add(std::make_shared<Descriptor>());
    find_descriptor(*descriptor).type = descriptorType;
  });
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  return cudnn_call("cudnnBackendDestroyDescriptor", [&] {
    require(descriptor != nullptr, "the descriptor is null", CUDNN_STATUS_BAD_PARAM_NULL_POINTER);
    Registry<Descriptor>::remove(descriptor);
  });
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType, int64_t elementCount,
                                       const void* arrayOfElements) {
  return cudnn_call("cudnnBackendSetAttribute", [&] {
    Descriptor& target = find_descriptor(descriptor);
    require(!target.finalized, "the descriptor is finalized");
    const Attribute& attribute = look_up(writable, target, attributeName, attributeType);
    require(elementCount == 1 || (elementCount > 1 && attribute.count == many), "wrong number of elements");
    require(arrayOfElements != nullptr, "the elements are null", CUDNN_STATUS_BAD_PARAM_NULL_POINTER);
    target.values[attributeName] = read_value(attribute, attributeType, elementCount, arrayOfElements);
  });
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t requestedElementCount, int64_t* elementCount,
                                       void* arrayOfElements) {
  return cudnn_call("cudnnBackendGetAttribute", [&] {
    const Descriptor& source = find_descriptor(descriptor);
    require(source.finalized, "the descriptor is not finalized", CUDNN_STATUS_NOT_INITIALIZED);
    const Attribute& attribute = look_up(readable, source, attributeName, attributeType);
    const std::int64_t room = arrayOfElements == nullptr ? 0 : requestedElementCount;
    require(room >= 0 && (room <= 1 || attribute.count == many), "wrong number of elements");
    const std::int64_t count = get(source, attribute, room, arrayOfElements);
    if (elementCount != nullptr) *elementCount = count;
  });
}
