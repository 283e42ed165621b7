// What a descriptor of cuDNN's graph API holds.
#pragma once

#include <map>

#include "simulator/libraries/cudnn_engines.h"
#include "simulator/libraries/cudnn_handle.h"

namespace tare::simulator {

// Deprecated, but still honoured.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
constexpr auto graph_handle = CUDNN_ATTR_OPERATIONGRAPH_HANDLE;
constexpr auto plan_handle = CUDNN_ATTR_EXECUTION_PLAN_HANDLE;
constexpr auto nan_propagation = CUDNN_ATTR_POINTWISE_NAN_PROPAGATION;
constexpr auto nan_propagation_type = CUDNN_TYPE_NAN_PROPOGATION;
#pragma GCC diagnostic pop

struct Descriptor;

/// An attribute's elements, in the member that suits their type.
struct Value {
  std::vector<std::int64_t> integers;  ///< Enumerations too.
  std::vector<void*> pointers;         ///< Handles too.
  double real = 0;
  std::string text;
  /// cuDNN copies a descriptor when it is set, so the original may be destroyed at once.
  std::vector<std::shared_ptr<const Descriptor>> descriptors;
};

struct Descriptor {
  static constexpr const char* kind = "cuDNN descriptor";

  cudnnBackendDescriptorType_t type{};
  std::map<cudnnBackendAttributeName_t, Value> values;
  bool finalized = false;
  Problem problem;                 ///< In a finalized operation and all that is made from it.
  const Engine* engine = nullptr;  ///< In a finalized engine, engine configuration or plan.

  /// Refuses if the attribute was not set, even where cuDNN would fall back on an undocumented default.
  const Value& at(cudnnBackendAttributeName_t name) const {
    if (!values.contains(name))
      refuse(CUDNN_STATUS_BAD_PARAM, "attribute " + std::to_string(name) + " is not set");
    return values.at(name);
  }
  std::int64_t integer(cudnnBackendAttributeName_t name) const { return at(name).integers[0]; }
  const Descriptor& part(cudnnBackendAttributeName_t name) const { return *at(name).descriptors[0]; }

  /// For a handle or a workspace, which may be left out.
  void* pointer_or_null(cudnnBackendAttributeName_t name) const {
    return values.contains(name) ? at(name).pointers[0] : nullptr;
  }
};

inline Descriptor& find_descriptor(cudnnBackendDescriptor_t descriptor) {
  require(descriptor != nullptr, "a descriptor is null", CUDNN_STATUS_BAD_PARAM_NULL_POINTER);
  return *Registry<Descriptor>::find(descriptor);
}

/// cuDNN may crash on a descriptor of the wrong type.
inline void expect_type(const Descriptor& descriptor, cudnnBackendDescriptorType_t type) {
  if (descriptor.type == type) return;
  violation("a cuDNN descriptor of type " + std::to_string(descriptor.type) + " is given for one of type " +
            std::to_string(type));
}

inline void require_finalized(const Descriptor& descriptor) {
  require(descriptor.finalized, "a descriptor is used before it is finalized",
          CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED);
}

Operand read_tensor(const Descriptor& tensor, const char* role);
Fusion::Place place_of(const Descriptor& tensor);

/// Makes a tensor descriptor the problem's tensor of that index. One that is passed by value is on the host.
void read_into(Problem& problem, int index, const Descriptor& tensor, const char* role,
               bool by_value = false);

/// Of a forward or backward normalisation.
Problem read_norm(const Descriptor& descriptor);

/// Refuses a product, pointwise operation, reduction or reshape, or the options of one, if it is unsound.
void check_fusion_part(const Descriptor& descriptor);
Problem read_fusion(const Value& operations);

}  // namespace tare::simulator
