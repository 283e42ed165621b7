// What the tests of cuDNN's graph API share.
#pragma once

#include <array>
#include <map>

#include "simulator/tests/cudnn_fixture.h"

namespace tare::simulator {

class CudnnGraph : public Cudnn<float> {
 protected:
  using Descriptor = cudnnBackendDescriptor_t;
  using Sizes = std::array<std::int64_t, 4>;

  static Descriptor create(cudnnBackendDescriptorType_t type) {
    Descriptor descriptor = nullptr;
    EXPECT_EQ(cudnnBackendCreateDescriptor(type, &descriptor), CUDNN_STATUS_SUCCESS);
    return descriptor;
  }

  template <class T, class... More>
  static void set(Descriptor on, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, T first,
                  More... more) {
    const T elements[] = {first, more...};
    ASSERT_OK(
        cudnnBackendSetAttribute(on, name, type, std::ssize(elements), static_cast<const void*>(elements)));
  }

  static void set_part(Descriptor on, cudnnBackendAttributeName_t name, Descriptor part) {
    set(on, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, part);
  }

  static Descriptor finalized(Descriptor descriptor) {
    EXPECT_EQ(cudnnBackendFinalize(descriptor), CUDNN_STATUS_SUCCESS);
    return descriptor;
  }

  static Descriptor nhwc(std::int64_t id, cudnnDataType_t type, const Sizes& sizes,
                         std::int64_t alignment = 16, bool by_value = false) {
    const auto [n, c, h, w] = sizes;
    Descriptor tensor = create(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    set(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id);
    set(tensor, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type);
    set(tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, alignment);
    set(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, n, c, h, w);
    set(tensor, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, h * w * c, 1U, w * c, c);
    set(tensor, CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, by_value);
    return finalized(tensor);
  }

  static std::vector<Descriptor> configurations(Descriptor operation, cudnnBackendHeurMode_t mode) {
    return configurations(std::vector{finalized(operation)}, mode);
  }

  static std::vector<Descriptor> configurations(const std::vector<Descriptor>& operations,
                                                cudnnBackendHeurMode_t mode) {
    Descriptor graph = create(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    cudnnBackendSetAttribute(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                             std::ssize(operations), static_cast<const void*>(operations.data()));
    Descriptor heuristics = create(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    set_part(heuristics, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, finalized(graph));
    set(heuristics, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
    std::vector<Descriptor> found(10);
    for (Descriptor& each : found) each = create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    std::int64_t count = 0;
    cudnnBackendGetAttribute(finalized(heuristics), CUDNN_ATTR_ENGINEHEUR_RESULTS,
                             CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(found), &count,
                             static_cast<void*>(found.data()));
    found.resize(count);
    return found;
  }

  static Descriptor plan_of(Descriptor configuration) {
    Descriptor plan = create(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    set_part(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
    return plan;
  }

  Descriptor plan_from(const std::string& json) const {
    Descriptor plan = create(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    set(plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle);
#pragma GCC diagnostic pop
    cudnnBackendSetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                             std::ssize(json), json.data());
    return plan;
  }

  static std::string json_of(Descriptor plan) {
    constexpr auto name = CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION;
    std::int64_t size = 0;
    cudnnBackendGetAttribute(plan, name, CUDNN_TYPE_CHAR, 0, &size, nullptr);
    std::string json(size, '\0');
    cudnnBackendGetAttribute(plan, name, CUDNN_TYPE_CHAR, size, &size, json.data());
    return json;
  }

  static std::int64_t workspace_of(Descriptor plan) {
    std::int64_t size = -1;
    cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, nullptr,
                             &size);
    return size;
  }

  void execute(Descriptor plan, const std::map<std::int64_t, void*>& tensors) {
    std::vector<std::int64_t> ids;
    std::vector<void*> pointers;
    for (const auto& [id, pointer] : tensors) {
      ids.push_back(id);
      pointers.push_back(pointer);
    }
    Descriptor pack = create(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    ASSERT_OK(cudnnBackendSetAttribute(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64,
                                       std::ssize(ids), ids.data()));
    ASSERT_OK(cudnnBackendSetAttribute(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                                       std::ssize(ids), static_cast<void*>(pointers.data())));
    if (const std::int64_t size = workspace_of(plan); size > 0) {
      set(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, bytes(size));
    }
    ASSERT_OK(cudnnBackendExecute(handle, plan, finalized(pack)));
  }
};

}  // namespace tare::simulator
