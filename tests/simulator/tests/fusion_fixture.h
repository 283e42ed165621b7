// Builds graphs of several cuDNN operations.
#pragma once

#include "simulator/tests/cudnn_graph_fixture.h"

namespace tare::simulator {

class CudnnFusion : public CudnnGraph {
 protected:
  struct Node {
    Descriptor descriptor = nullptr;
    Sizes sizes{}, strides{};
  };

  static Sizes packed(const Sizes& s) { return {s[1] * s[2] * s[3], s[2] * s[3], s[3], 1}; }
  static Sizes swapped(const Sizes& s) { return {s[0], s[1], s[3], s[2]}; }

  /// Virtual if it has no data.
  Node node(cudnnDataType_t type, const Sizes& sizes, const Sizes& strides, void* data = nullptr,
            bool by_value = false) {
    Descriptor tensor = create(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    set(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, ++last_id_);
    set(tensor, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type);
    set(tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, alignment);
    set(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, sizes[0], sizes[1], sizes[2], sizes[3]);
    set(tensor, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, strides[0], strides[1], strides[2], strides[3]);
    set(tensor, CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, data == nullptr);
    set(tensor, CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, by_value);
    if (data != nullptr) pointers[last_id_] = data;
    return {finalized(tensor), sizes, strides};
  }

  Node unstored(const Sizes& sizes, cudnnDataType_t type = CUDNN_DATA_FLOAT) {
    return node(type, sizes, packed(sizes));
  }
  Node scalar(float& value) { return node(CUDNN_DATA_FLOAT, {1, 1, 1, 1}, {1, 1, 1, 1}, &value, true); }

  Node matmul(const Node& a, const Node& b, const Node& c, const Node& m, const Node& n, const Node& k) {
    Descriptor options = create(CUDNN_BACKEND_MATMUL_DESCRIPTOR);
    set(options, CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
    add(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR,
        {{CUDNN_ATTR_OPERATION_MATMUL_DESC, finalized(options)},
         {CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.descriptor},
         {CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.descriptor},
         {CUDNN_ATTR_OPERATION_MATMUL_CDESC, c.descriptor},
         {CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC, m.descriptor},
         {CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC, n.descriptor},
         {CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC, k.descriptor}});
    return c;
  }

  Node apply_into(Node y, cudnnPointwiseMode_t mode, std::vector<Node> inputs, std::int64_t axis = -1) {
    Descriptor options = create(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    set(options, CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode);
    set(options, CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
    set(options, CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64, axis);
    inputs.resize(3);
    add(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR,
        {{CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, finalized(options)},
         {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, inputs[0].descriptor},
         {CUDNN_ATTR_OPERATION_POINTWISE_BDESC, inputs[1].descriptor},
         {CUDNN_ATTR_OPERATION_POINTWISE_TDESC, inputs[2].descriptor},
         {CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y.descriptor}});
    return y;
  }

  Node apply(cudnnPointwiseMode_t mode, const std::vector<Node>& inputs,
             cudnnDataType_t type = CUDNN_DATA_FLOAT) {
    return apply_into(unstored(inputs[0].sizes, type), mode, inputs);
  }

  Node reduce(cudnnReduceTensorOp_t mode, const Node& x, const Node& y) {
    Descriptor options = create(CUDNN_BACKEND_REDUCTION_DESCRIPTOR);
    set(options, CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, mode);
    set(options, CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
    add(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR,
        {{CUDNN_ATTR_OPERATION_REDUCTION_DESC, finalized(options)},
         {CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.descriptor},
         {CUDNN_ATTR_OPERATION_REDUCTION_YDESC, y.descriptor}});
    return y;
  }

  Node transposed(const Node& x, cudnnDataType_t type) {
    const Node y = node(type, swapped(x.sizes), swapped(x.strides));
    add(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR, {{CUDNN_ATTR_OPERATION_RESHAPE_XDESC, x.descriptor},
                                                     {CUDNN_ATTR_OPERATION_RESHAPE_YDESC, y.descriptor}});
    return y;
  }

  std::vector<Descriptor> operations;  ///< The last comes first, so the simulator must sort them.
  std::map<std::int64_t, void*> pointers;
  std::int64_t alignment = 16;

 private:
  void add(cudnnBackendDescriptorType_t type,
           const std::map<cudnnBackendAttributeName_t, Descriptor>& parts) {
    Descriptor operation = create(type);
    for (const auto& [name, part] : parts) {
      if (part != nullptr) set_part(operation, name, part);
    }
    operations.insert(operations.begin(), finalized(operation));
  }

  std::int64_t last_id_ = 0;
};

}  // namespace tare::simulator
