#include "simulator/tests/cudnn_graph_fixture.h"

namespace tare::simulator {
namespace {

class Convolutions : public CudnnGraph {
 protected:
  struct Direction {
    cudnnBackendDescriptorType_t type;
    cudnnBackendAttributeName_t x, w, y, convolution, alpha, beta;
  };
  static constexpr Direction forward{CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA};
  static constexpr Direction backward_data{CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                                           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                                           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                                           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                                           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                                           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                                           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA};
  static constexpr Direction backward_filter{CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                                             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                                             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                                             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
                                             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                                             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                                             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA};

  /// The plans that follow the four traps, for x, w and y with the ids 1, 2 and 3.
  static std::vector<Descriptor> plans(const Sizes& x, const Sizes& w,
                                       cudnnDataType_t type = CUDNN_DATA_FLOAT,
                                       const Direction& direction = forward) {
    constexpr std::int64_t zero = 0, one = 1;
    Descriptor convolution = create(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    set(convolution, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
    set(convolution, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION);
    set(convolution, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, 2 * one);
    set(convolution, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, zero, zero);
    set(convolution, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, zero, zero);
    set(convolution, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, one, one);
    set(convolution, CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, one, one);
    Descriptor operation = create(direction.type);
    set_part(operation, direction.convolution, finalized(convolution));
    set_part(operation, direction.x, nhwc(1, type, x));
    set_part(operation, direction.w, nhwc(2, type, w));
    set_part(operation, direction.y, nhwc(3, type, {x[0], w[0], x[2] - w[2] + 1, x[3] - w[3] + 1}));
    set(operation, direction.alpha, CUDNN_TYPE_DOUBLE, 1.0);
    set(operation, direction.beta, CUDNN_TYPE_DOUBLE, 0.0);
    std::vector<Descriptor> found = configurations(operation, CUDNN_HEUR_MODE_A);
    found.erase(found.begin(), found.begin() + 4);
    for (Descriptor& each : found) each = finalized(plan_of(each));
    return found;
  }

  /// Of a plan whose y has one element.
  float dot_product(Descriptor plan, const std::vector<float>& left, const std::vector<float>& right) {
    const Array x = blank(left.size()), w = blank(right.size()), y = blank(1);
    put(x, left);
    put(w, right);
    execute(plan, {{1, x.data}, {2, w.data}, {3, y.data}});
    return get(y)[0];
  }

  static constexpr Sizes three{1, 3, 1, 1};
};

TEST_F(Convolutions, WorkspacesGrowWithTheProblem) {
  // For this layer of ResNet-50 cuDNN plans 62,720 KiB without tensor cores, and 1,024 KiB with them.
  const std::vector<Descriptor> large = plans({64, 256, 14, 14}, {1024, 256, 1, 1});
  ASSERT_EQ(large.size(), 3U);
  EXPECT_NEAR(workspace_of(large[0]) >> 10, 62720, 2000);
  EXPECT_EQ(workspace_of(large[1]) >> 10, 1024);
  EXPECT_NEAR(workspace_of(large[2]) >> 10, 62720, 2000);
  for (Descriptor plan : plans(three, three)) EXPECT_LT(workspace_of(plan), 256);
}

TEST_F(Convolutions, TensorCoresRoundToTf32AndTakeOnlyFloat16BeforeAmpere) {
  std::vector<float> results;
  for (Descriptor plan : plans(three, three))
    results.push_back(dot_product(plan, {1 + 0x1p-12F, 0, 0}, {1, 1, 1}));
  EXPECT_EQ(results, (std::vector<float>{1, 1, 1 + 0x1p-12F}));
  settings().capability = 75;
  EXPECT_EQ(plans(three, three).size(), 1U);
  EXPECT_EQ(plans(three, three, CUDNN_DATA_HALF).size(), 3U);
}

TEST_F(Convolutions, SumsAreInFloat32UnlessWide) {
  Descriptor plan = plans(three, three).back();
  EXPECT_EQ(dot_product(plan, {0x1p24F, 1, -0x1p24F}, {1, 1, 1}), 0);
  settings().wide_sums = true;
  EXPECT_EQ(dot_product(plan, {0x1p24F, 1, -0x1p24F}, {1, 1, 1}), 1);
}

TEST_F(Convolutions, GradientsMatchFiniteDifferences) {
  const Array x = noise(2 * 3 * 4 * 4), w = noise(2 * 3 * 2 * 2), y = noise(2 * 2 * 3 * 3);
  const Array dx = noise(x.size), dw = noise(w.size), dy = noise(y.size);
  const auto run = [&](const Direction& direction, Array first, Array second, Array third) {
    execute(plans({2, 3, 4, 4}, {2, 3, 2, 2}, CUDNN_DATA_FLOAT, direction).back(),
            {{1, first.data}, {2, second.data}, {3, third.data}});
  };
  const auto loss = [&] {
    run(forward, x, w, y);
    return dot(y, dy);
  };
  run(backward_data, dx, w, dy);
  run(backward_filter, x, dw, dy);
  expect_gradient(x, get(dx), loss);
  expect_gradient(w, get(dw), loss);
}

TEST_F(Convolutions, APlanComesBackFromText) {
  for (Descriptor plan : plans(three, three)) {
    const std::string json = json_of(plan);
    Descriptor copy = finalized(plan_from(json + '\0'));
    EXPECT_EQ(workspace_of(copy), workspace_of(plan));
    EXPECT_EQ(json_of(copy), json);
    EXPECT_EQ(dot_product(copy, {1, 2, 3}, {4, 5, 6}), 32);
  }
}

TEST_F(Convolutions, TextThatIsDamagedOrForAnotherDeviceIsRefused) {
  const std::string json = json_of(plans(three, three).back());
  std::string flipped = json;
  flipped[json.size() / 2] ^= 1;
  for (const std::string& text : {flipped, json.substr(0, json.size() - 1), std::string("{}")}) {
    EXPECT_EQ(cudnnBackendFinalize(plan_from(text)), CUDNN_STATUS_BAD_PARAM);
  }
  settings().capability = 80;
  EXPECT_EQ(cudnnBackendFinalize(plan_from(json)), CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH);
}

}  // namespace
}  // namespace tare::simulator
