// Checks which attention calls use cuDNN, and that their results match the CPU's.
#include "simulator/control.h"
#include "support/environment.h"
#include "support/expect.h"

namespace tare::test {
namespace {

struct CudnnAttention : testing::Test {
  /// The queries, the keys, the values and the gradient of the result, on the host.
  static Tensors operands(DType dtype, const Shape& q = {2, 6, 4, 8}, const Shape& v = {2, 5, 2, 16}) {
    Tensors result;
    for (const Shape& shape : {q, Shape{v[0], v[1], v[2], q[3]}, v, Shape{q[0], q[1], q[2], v[3]}})
      result.push_back(random_normal(shape, {dtype, Device::cpu()}));
    return result;
  }

  /// Returns the result, and the gradients of the queries, keys and values.
  static Tensors both_passes(const Tensors& given, Device device, DType dtype,
                             const DotProductAttentionOptions& options) {
    Tensors x;
    for (int i = 0; i < 3; ++i) x.push_back(given[i].to(dtype).to(device).detach().set_requires_grad());
    const Tensor y = dot_product_attention(x[0], x[1], x[2], options);
    Tensors results = grad(sum(y * given[3].to(dtype).to(device)), x);
    results.push_back(y.detach());
    return results;
  }

  static std::int64_t executions_in(const std::function<void()>& action) {
    const std::int64_t before = simulator::calls("cudnnBackendExecute");
    action();
    return simulator::calls("cudnnBackendExecute") - before;
  }

  static std::int64_t executions_for(const Tensors& x, const DotProductAttentionOptions& options = {}) {
    return executions_in([&] { both_passes(x, default_device(), x[0].dtype(), options); });
  }

  static void compare(const Tensors& x, const DotProductAttentionOptions& options, std::int64_t executions) {
    const DType dtype = x[0].dtype();
    Tensors actual;
    EXPECT_EQ(executions_in([&] { actual = both_passes(x, default_device(), dtype, options); }), executions);
    const Tensors exact = both_passes(x, Device::cpu(), float64, options);
    const std::int64_t terms = x[0].shape()[1] * x[0].shape()[2] + x[2].shape()[1] + x[2].shape()[3];
    for (std::size_t i = 0; i < exact.size(); ++i) {
      const Values expected = values(exact[i]);
      EXPECT_TRUE(near(values(actual[i]), expected, tolerance_for(expected, dtype, terms))) << "result " << i;
    }
  }
};

TEST_F(CudnnAttention, ValuesAndGradientsAreThoseOfTheCpu) {
  for (const DType dtype : {bfloat16, float16}) {
    for (const bool is_causal : {false, true}) {
      SCOPED_TRACE(to_string(dtype) + (is_causal ? ", causal" : ""));
      compare(operands(dtype), {.is_causal = is_causal}, 2);
      compare(operands(dtype, {2, 3, 2, 16}, {2, 7, 2, 16}), {.is_causal = is_causal, .scale = 0.4}, 2);
    }
  }
}

// The workspace holds the scores of two samples, so the last of the three parts overlaps the second.
TEST_F(CudnnAttention, TheBackwardPassTakesALargeBatchInParts) {
  compare(operands(bfloat16, {5, 3, 256, 8}, {5, 4, 128, 8}), {.is_causal = true}, 1 + 3);
}

TEST_F(CudnnAttention, ACompiledStepGivesTheBitsOfAnEagerOne) {
  const Tensor x = operands(bfloat16)[0].to(default_device());
  const auto attend = [](const Tensor& t) { return dot_product_attention(t, t, t, {.is_causal = true}); };
  const Values eager = values(attend(x));
  const auto compiled = compile(attend);
  EXPECT_EQ(executions_in([&] { EXPECT_EQ(values(compiled(x)), eager); }), 1);
  for (int replay = 0; replay < 3; ++replay) EXPECT_EQ(values(compiled(x)), eager);
}

TEST_F(CudnnAttention, WhatItLacksGoesToOurOwnKernel) {
  const Tensors x = operands(bfloat16);
  EXPECT_EQ(executions_for(x, {.dropout = 0.25}), 0);
  EXPECT_EQ(executions_for(x, {.mask = ones({6, 5}, {boolean})}), 0);
  EXPECT_EQ(executions_for(x, {.bias = zeros({6, 5}, {bfloat16})}), 0);
  EXPECT_EQ(executions_for(x, {.scale = -1}), 0);
  EXPECT_EQ(executions_for(operands(float32)), 0);
  EXPECT_EQ(executions_for(operands(bfloat16, {2, 1, 4, 8})), 0) << "a single query";
  EXPECT_EQ(executions_for(operands(bfloat16, {2, 6, 4, 12})), 0) << "cuDNN has no engine for 12 features";

  const Tensor whole = x[0].to(default_device()), padded = with_lengths(whole, Tensor::from({6, 0}));
  EXPECT_EQ(executions_in([&] { dot_product_attention(padded, whole, whole); }), 0);
  EXPECT_EQ(executions_in([&] { dot_product_attention(whole, padded, padded); }), 0);

  const Variable off("TARE_CUDNN_ATTENTION", "0");
  compare(x, {}, 0);
}

}  // namespace
}  // namespace tare::test
