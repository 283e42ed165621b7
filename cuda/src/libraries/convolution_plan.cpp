#include "libraries/convolution_plan.h"

#include <array>

namespace tare::cuda {
namespace {

/// cuDNN infers the number of groups from the channels of the images and the filters.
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

/// cuDNN's attribute names for one pass.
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

Descriptor describe_operation(const Convolution& op, const Convolution::Roles<TensorSpec>& specs) {
  const OperationNames& names = operation_names[static_cast<std::size_t>(op.pass)];
  Descriptor operation(names.type);
  operation.set(names.window, describe_window(op.window, specs.x.dtype))
      .set(names.x, describe_tensor(specs.x, first_tensor_id))
      .set(names.w, describe_tensor(specs.w, first_tensor_id + 1))
      .set(names.y, describe_tensor(specs.y, first_tensor_id + 2));
  if (specs.x.dtype == float64) {
    operation.set(names.alpha, CUDNN_TYPE_DOUBLE, 1.0).set(names.beta, CUDNN_TYPE_DOUBLE, 0.0);
  } else {
    operation.set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F).set(names.beta, CUDNN_TYPE_FLOAT, 0.0F);
  }
  return operation.finalize();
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

PlanRequest convolution_request(const Convolution& op, const Signature& signature) {
  const auto specs = op.roles(signature.inputs[0], signature.inputs[1], signature.outputs[0]);
  return {
      op, signature, {describe_operation(op, specs)}, op.allows_tf32, Convolution::engine_limit(signature)};
}

}  // namespace tare::cuda
