// Which engines the real cuDNN gives Tare on a described card, those that it compiles at run time included.
#include "cuda/convolutions.h"
#include "cuda/described_card.h"
#include "libraries/batch_norm_plan.h"
#include "support/expect.h"
#include "workloads.h"

namespace tare::test {
namespace {

TEST(OfflineEngines, ResNet50StaysOnTensorCoresEvenToSaveWorkspace) {
  const Workload& resnet50 = *std::ranges::find(large_workloads(), "resnet50", &Workload::name);
  for (const PrecisionPolicy precision : {PrecisionPolicy::automatic, PrecisionPolicy::mixed_bfloat16}) {
    const std::vector<Problem> problems = convolutions_of(resnet50, precision);
    ASSERT_GT(problems.size(), 60U);
    for (auto [op, signature] : problems) {
      std::size_t usual = SIZE_MAX;
      for (const bool saves_workspace : {false, true}) {
        SCOPED_TRACE(text("{} of {} {}, saving: {}", op.settings(), signature.inputs[0].dtype,
                          signature.inputs[0].shape, saves_workspace));
        signature.saves_workspace = saves_workspace;
        const std::optional<cuda::Plan> plan = offline_plan(op, signature);
        ASSERT_TRUE(plan && plan->engine);
        EXPECT_TRUE(plan->engine->uses_tensor_cores);
        EXPECT_LE(plan->workspace_bytes, std::exchange(usual, plan->workspace_bytes));
      }
    }
  }
}

TEST(OfflineEngines, TrueFloat32StaysOffTensorCores) {
  const Workload& resnet18 = *std::ranges::find(workloads(), "resnet18", &Workload::name);
  for (const auto& [op, signature] : convolutions_of(resnet18, PrecisionPolicy::full)) {
    const std::optional<cuda::Plan> plan = offline_plan(op, signature);
    ASSERT_TRUE(plan && plan->engine) << op.settings();
    EXPECT_FALSE(plan->engine->uses_tensor_cores) << op.settings();
  }
}

TEST(OfflineEngines, BatchNormCompilesAndCanBeKept) {
  using enum LibraryBatchNorm::Pass;
  for (const DType dtype : {float32, bfloat16, float16}) {
    const TensorSpec x = TensorSpec::dense({64, 1, 56 * 56, 64}, dtype),
                     each = TensorSpec::dense({64}, float32);
    for (const auto& [pass, inputs] :
         {std::pair(forward, Specs{x, each, each}), {backward, Specs{x, each, each, each, x}}}) {
      const LibraryBatchNorm op(pass, 1e-5);
      SCOPED_TRACE(text("{} of {}", op.name(), dtype));
      const auto plan =
          cuda::choose_plan(cuda::batch_norm_request(op, {{}, inputs, op.infer(inputs)}), described_card());
      ASSERT_TRUE(plan && plan->engine);
      EXPECT_TRUE(plan->engine->compiles);
      EXPECT_GT(cuda::to_json(*plan).value_or("").size(), 10'000U) << "it should hold the compiled kernel";
    }
  }
}

// The layers of a MobileNet.
TEST(OfflineEngines, DepthwiseConvolutionsGetEnginesThatAreCompiled) {
  using enum Convolution::Pass;
  const PrecisionScope scope(PrecisionPolicy::automatic);
  int compiled = 0;
  for (const DType dtype : {float32, bfloat16}) {
    for (const std::int64_t stride : {1, 2}) {
      const Window window = Window::over("depthwise", {32, 56, 56, 144}, 3, stride, 1, Padding::same);
      const auto dense = [&](const Shape& shape) { return TensorSpec::dense(shape, dtype); };
      const TensorSpec x = dense(window.input_shape()), w = dense({144, 3, 3, 1}),
                       y = dense(window.output_shape(144));
      for (const auto& [pass, inputs] :
           {std::pair(forward, Specs{x, w}), {input_gradient, Specs{y, w}}, {filter_gradient, Specs{x, y}}}) {
        const Convolution op(pass, window, 144, 144);
        const std::optional<cuda::Plan> plan = offline_plan(op, {{}, inputs, op.infer(inputs)});
        ASSERT_TRUE(plan && plan->engine) << op.settings() << " in " << to_string(dtype);
        compiled += plan->engine->compiles ? 1 : 0;
      }
    }
  }
  EXPECT_GT(compiled, 0);
}

}  // namespace
}  // namespace tare::test
