#include <map>

#include "simulator/tests/cudnn_graph_fixture.h"

namespace tare::simulator {
namespace {

constexpr std::int64_t images = 3, width = 2, channels = 4;

class Norm : public CudnnGraph {
 protected:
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
    for (Array* array : {&x, &y, &dx, &dy}) *array = noise(images * width * channels);
    for (Array* array : {&scale, &bias, &mean, &inverse, &dscale, &dbias}) *array = noise(channels);
  }

  static Tensor full(Array array) { return {array.data, images, channels, width}; }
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

  static Descriptor operation(const Tensors& tensors) {
    const bool is_forward = tensors.contains(CUDNN_ATTR_OPERATION_NORM_FWD_XDESC);
    Descriptor norm = create(is_forward ? CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR
                                        : CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR);
    set(norm, is_forward ? CUDNN_ATTR_OPERATION_NORM_FWD_MODE : CUDNN_ATTR_OPERATION_NORM_BWD_MODE,
        CUDNN_TYPE_NORM_MODE, CUDNN_BATCH_NORM);
    if (is_forward)
      set(norm, CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, CUDNN_TYPE_NORM_FWD_PHASE, CUDNN_NORM_FWD_TRAINING);
    for (const auto& [attribute, t] : tensors) {
      set_part(norm, attribute, nhwc(attribute, t.type, {t.n, t.c, 1, t.w}, t.alignment, t.by_value));
    }
    return norm;
  }

  /// The fallback, or null if there is none.
  static Descriptor engine(const Tensors& tensors) {
    const std::vector<Descriptor> found = configurations(operation(tensors), CUDNN_HEUR_MODE_FALLBACK);
    return found.empty() ? nullptr : found[0];
  }

  void run(const Tensors& tensors, Descriptor plan = nullptr) {
    std::map<std::int64_t, void*> pointers;
    for (const auto& [attribute, tensor] : tensors) pointers[attribute] = tensor.data;
    execute(plan != nullptr ? plan : finalized(plan_of(engine(tensors))), pointers);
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
      if (tensor.n == images || type == CUDNN_DATA_DOUBLE) tensor.type = type;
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

TEST_F(Norm, APlanFromTextIsNotCompiledAgain) {
  const std::int64_t compilations = calls("cudnn compilation"), queries = calls("cudnn heuristic");
  Descriptor plan = finalized(plan_of(engine(forward())));
  run(forward(), finalized(plan_from(json_of(plan))));
  EXPECT_EQ(calls("cudnn compilation"), compilations + 1);
  EXPECT_EQ(calls("cudnn heuristic"), queries + 1);
  const std::vector<float> from_text = get(y);
  y = blank(y.size);
  run(forward(), plan);
  EXPECT_EQ(get(y), from_text);
}

TEST_F(Norm, SumsAreInFloat32UnlessWide) {
  std::vector<float> values(x.size);
  values[0] = 0x1p24F, values[channels] = 6, values[2 * channels] = 0.75, values[3 * channels] = -0x1p24F;
  put(x, values);
  run(forward());
  EXPECT_EQ(get(mean)[0], 1);
  settings().wide_sums = true;
  run(forward());
  EXPECT_EQ(get(mean)[0], 1.125);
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
