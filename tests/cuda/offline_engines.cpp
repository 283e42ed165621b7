// Checks which engines the real cuDNN gives Tare on a described card, including engines compiled at run time.
#include "cuda/convolutions.h"
#include "cuda/described_card.h"
#include "libraries/attention_plan.h"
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

/// Of one pass, with values like the keys.
struct AttentionCall {
  AttentionCall(LibraryAttention::Pass pass, DType dtype, const Shape& query, const Shape& key,
                bool is_causal)
      : op(pass, 0.125, is_causal) {
    const TensorSpec q = TensorSpec::dense(query, dtype), k = TensorSpec::dense(key, dtype);
    signature.inputs = {q, k, k};
    if (pass == LibraryAttention::Pass::backward) {
      const TensorSpec statistics = TensorSpec::dense({query[0], query[2], query[1], 1}, float32);
      signature.inputs.insert(signature.inputs.end(), {q, statistics, q});
    }
    signature.outputs = op.infer(signature.inputs);
  }
  std::optional<cuda::Plan> plan() const {
    return cuda::choose_plan(cuda::attention_request(op, signature), described_card());
  }

  LibraryAttention op;
  Signature signature;
};

TEST(OfflineEngines, AttentionIsFusedAndCanBeKept) {
  using enum LibraryAttention::Pass;
  struct Case {
    DType dtype;
    Shape query, key;
    bool is_causal;
  };
  const Shape transformer{32, 256, 8, 64};
  for (const Case& c : {Case{bfloat16, transformer, transformer, true},
                        {bfloat16, {4, 197, 6, 64}, {4, 197, 6, 64}, false},
                        {bfloat16, {2, 512, 8, 128}, {2, 512, 2, 128}, true},
                        {float16, transformer, transformer, true},
                        {float16, {3, 50, 4, 40}, {3, 77, 1, 40}, false}}) {
    for (const auto pass : {forward, backward}) {
      const AttentionCall call(pass, c.dtype, c.query, c.key, c.is_causal);
      SCOPED_TRACE(text("{} of {} {} and {}", call.op.settings(), c.dtype, c.query, c.key));
      const auto plan = call.plan();
      ASSERT_TRUE(plan && plan->engine);
      EXPECT_TRUE(plan->engine->uses_tensor_cores);
      EXPECT_TRUE(contains(cuda::to_json(*plan).value_or(""), {"sm90_flash", "cubin"}));
      const std::size_t score_bytes = 2 * c.query[0] * c.query[1] * c.query[2] * c.key[1];
      if (pass == forward) {
        EXPECT_LE(plan->workspace_bytes, 1024U);
      } else {
        EXPECT_GE(plan->workspace_bytes, score_bytes) << "an engine that keeps no scores uses atomics";
      }
    }
  }
}

TEST(OfflineEngines, TheWorkspaceOfAttentionIsLinearInTheLengthOrRefused) {
  const auto workspace = [](const Shape& shape, bool saves_workspace = false) {
    AttentionCall call(LibraryAttention::Pass::backward, bfloat16, shape, shape, true);
    call.signature.saves_workspace = saves_workspace;
    const auto plan = call.plan();
    return plan ? std::optional(plan->workspace_bytes >> 20U) : std::nullopt;  // In MiB.
  };
  EXPECT_EQ(workspace({8, 1024, 12, 64}), 192U);
  EXPECT_EQ(workspace({8, 1024, 12, 64}, true), 24U);
  EXPECT_EQ(workspace({8, 2048, 12, 64}), 192U) << "two samples at a time";
  EXPECT_EQ(workspace({1, 8192, 12, 64}), std::nullopt);
}

}  // namespace
}  // namespace tare::test
