#include <map>

#include "simulator/tests/cudnn_fixture.h"

namespace tare::simulator {
namespace {

constexpr std::int64_t batch = 3, width = 2, channels = 4;

class Norm : public Cudnn<float> {
 protected:
  using Descriptor = cudnnBackendDescriptor_t;

  struct Tensor {
    void* data;
    std::int64_t n, c, w;
    bool by_value = false;
    cudnnDataType_t type = CUDNN_DATA_FLOAT;
    std::int64_t alignment = 16;
  };
  /// A tensor's attribute is also its id.
  using Tensors = std::map<cudnnBackendAttributeName_t, Tensor>;

  void SetUp() override {
    Cudnn::SetUp();
    for (Array* array : {&x, &y, &dx, &dy}) *array = noise(batch * width * channels);
    for (Array* array : {&scale, &bias, &mean, &inverse, &dscale, &dbias}) *array = noise(channels);
  }

  static Tensor full(Array array) { return {array.data, batch, channels, width}; }
  static Tensor per_channel(Array array) { return {array.data, 1, channels, 1}; }
  static Tensor scalar(float& value) { return {&value, 1, 1, 1, true}; }

  Tensors forward() {
    return {{CUDNN_ATTR_OPERATION_NORM_FWD_XDESC, full(x)},
            {CUDNN_ATTR_OPERATION_NORM_FWD_YDESC, full(y)},
            {CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC, per_channel(scale)},
            {CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC, per_channel(bias)},
            {CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC, per_channel(mean)},
            {CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC, per_channel(inverse)},
            {CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC, scalar(epsilon)}};
  }

  Tensors backward() const {
    return {{CUDNN_ATTR_OPERATION_NORM_BWD_XDESC, full(x)},
            {CUDNN_ATTR_OPERATION_NORM_BWD_DYDESC, full(dy)},
            {CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC, full(dx)},
            {CUDNN_ATTR_OPERATION_NORM_BWD_SCALE_DESC, per_channel(scale)},
            {CUDNN_ATTR_OPERATION_NORM_BWD_DSCALE_DESC, per_channel(dscale)},
            {CUDNN_ATTR_OPERATION_NORM_BWD_DBIAS_DESC, per_channel(dbias)},
            {CUDNN_ATTR_OPERATION_NORM_BWD_MEAN_DESC, per_channel(mean)},
            {CUDNN_ATTR_OPERATION_NORM_BWD_INV_VARIANCE_DESC, per_channel(inverse)}};
  }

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

  static Descriptor operation(const Tensors& tensors) {
    const bool is_forward = tensors.contains(CUDNN_ATTR_OPERATION_NORM_FWD_XDESC);
    Descriptor norm = create(is_forward ? CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR
                                        : CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR);
    set(norm, is_forward ? CUDNN_ATTR_OPERATION_NORM_FWD_MODE : CUDNN_ATTR_OPERATION_NORM_BWD_MODE,
        CUDNN_TYPE_NORM_MODE, CUDNN_BATCH_NORM);
    if (is_forward)
      set(norm, CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, CUDNN_TYPE_NORM_FWD_PHASE, CUDNN_NORM_FWD_TRAINING);
    for (const auto& [attribute, t] : tensors) {
      Descriptor tensor = create(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
      set(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, std::int64_t{attribute});
      set(tensor, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, t.type);
      set(tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, t.alignment);
      set(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, t.n, t.c, 1U, t.w);
      set(tensor, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, t.w * t.c, 1U, t.w * t.c, t.c);
      set(tensor, CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, t.by_value);
      set_part(norm, attribute, finalized(tensor));
    }
    return norm;
  }

  /// The fallback, or null if there is none.
  static Descriptor engine(const Tensors& tensors) {
    Descriptor graph = create(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    set_part(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, finalized(operation(tensors)));
    Descriptor heuristics = create(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    set_part(heuristics, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, finalized(graph));
    set(heuristics, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, CUDNN_HEUR_MODE_FALLBACK);
    Descriptor configuration = create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    std::int64_t count = 0;
    cudnnBackendGetAttribute(finalized(heuristics), CUDNN_ATTR_ENGINEHEUR_RESULTS,
                             CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, static_cast<void*>(&configuration));
    return count == 0 ? nullptr : configuration;
  }

  void run(const Tensors& tensors) {
    Descriptor plan = create(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    set_part(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine(tensors));
    std::int64_t bytes = 0;
    ASSERT_OK(cudnnBackendGetAttribute(finalized(plan), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                       CUDNN_TYPE_INT64, 1, nullptr, &bytes));
    std::vector<std::int64_t> ids;
    std::vector<void*> pointers;
    for (const auto& [attribute, tensor] : tensors) {
      ids.push_back(attribute);
      pointers.push_back(tensor.data);
    }
    Descriptor pack = create(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    ASSERT_OK(cudnnBackendSetAttribute(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64,
                                       std::ssize(ids), ids.data()));
    ASSERT_OK(cudnnBackendSetAttribute(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                                       std::ssize(ids), static_cast<void*>(pointers.data())));
    set(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, blank(bytes / sizeof(float)).data);
    ASSERT_OK(cudnnBackendExecute(handle, plan, finalized(pack)));
  }

  float epsilon = 0.25;
  Array x, y, dx, dy, scale, bias, mean, inverse, dscale, dbias;
};

TEST_F(Norm, GradientsMatchFiniteDifferences) {
  run(forward());
  run(backward());
  const auto loss = [&] {
    run(forward());
    return dot(y, dy);
  };
  expect_gradient(x, get(dx), loss);
  expect_gradient(scale, get(dscale), loss);
  expect_gradient(bias, get(dbias), loss);
}

TEST_F(Norm, OnlyTheRunningVarianceIsUnbiased) {
  std::vector<float> values(x.size);
  values[0] = 6;  // So the first channel has a mean of 1, and squared deviations that sum to 30.
  put(x, values);
  const Array running_mean = blank(channels), running_variance = blank(channels);
  for (const Array& array : {running_mean, running_variance}) put(array, std::vector<float>(channels, 2));
  float factor = 0.25;
  Tensors tensors = forward();
  tensors.insert({{CUDNN_ATTR_OPERATION_NORM_FWD_EXP_AVG_FACTOR_DESC, scalar(factor)},
                  {CUDNN_ATTR_OPERATION_NORM_FWD_INPUT_RUNNING_MEAN_DESC, per_channel(running_mean)},
                  {CUDNN_ATTR_OPERATION_NORM_FWD_OUTPUT_RUNNING_MEAN_DESC, per_channel(running_mean)},
                  {CUDNN_ATTR_OPERATION_NORM_FWD_INPUT_RUNNING_VAR_DESC, per_channel(running_variance)},
                  {CUDNN_ATTR_OPERATION_NORM_FWD_OUTPUT_RUNNING_VAR_DESC, per_channel(running_variance)}});
  run(tensors);
  epsilon = factor = NAN;  // They were read during the call.
  EXPECT_FLOAT_EQ(get(mean)[0], 1);
  EXPECT_FLOAT_EQ(get(inverse)[0], 1 / std::sqrt(5.25F));
  EXPECT_FLOAT_EQ(get(running_mean)[0], 1.75);
  EXPECT_FLOAT_EQ(get(running_variance)[0], 3);
}

TEST_F(Norm, EnginesNeedWholeVectorsOfChannelsAndAmpere) {
  const auto has_engine = [&](std::int64_t count, cudnnDataType_t type) {
    Tensors tensors = forward();
    for (auto& [attribute, tensor] : tensors) {
      if (!tensor.by_value) tensor.c = count;
      if (tensor.n == batch || type == CUDNN_DATA_DOUBLE) tensor.type = type;
    }
    return engine(tensors) != nullptr;
  };
  EXPECT_TRUE(has_engine(12, CUDNN_DATA_FLOAT));
  EXPECT_FALSE(has_engine(6, CUDNN_DATA_FLOAT));
  EXPECT_TRUE(has_engine(8, CUDNN_DATA_BFLOAT16));
  EXPECT_FALSE(has_engine(12, CUDNN_DATA_HALF));
  EXPECT_FALSE(has_engine(8, CUDNN_DATA_DOUBLE));
  settings().capability = 75;
  EXPECT_FALSE(has_engine(8, CUDNN_DATA_FLOAT));
}

TEST_F(Norm, TensorsAreChecked) {
  Tensors tensors = forward();
  tensors[CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC].by_value = false;
  EXPECT_EQ(cudnnBackendFinalize(operation(tensors)), CUDNN_STATUS_BAD_PARAM);
  tensors = backward();
  tensors[CUDNN_ATTR_OPERATION_NORM_BWD_MEAN_DESC].alignment = 256;
  EXPECT_EQ(cudnnBackendFinalize(operation(tensors)), CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH);
  tensors = backward();
  tensors[CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC].data = dy.data;
  EXPECT_VIOLATION(run(tensors), "dx overlaps dy");
}

}  // namespace
}  // namespace tare::simulator
