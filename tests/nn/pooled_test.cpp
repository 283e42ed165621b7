// A recorded convolution that is followed by max pooling computes its gradients directly from the pooled
// gradient.
#include "support/models.h"

namespace tare::test {
namespace {

struct Case {
  Shape images;
  std::int64_t filters;
  Size2D taps, pool;
  Conv2DOptions options = {};
  bool is_rewritten = true;
};

/// Returns small integers, which make every sum exact in any order and cause many ties.
Tensor whole_numbers(const Shape& shape) {
  return (floor(random_uniform(shape) * 5) - 2).detach().set_requires_grad();
}

void check(const Case& c, bool has_relu) {
  const Tensors operands{
      whole_numbers(c.images),
      whole_numbers({c.filters, c.taps.height, c.taps.width, c.images[3] / c.options.groups}),
      whole_numbers({c.filters})};
  const auto gradients = [&] {
    Conv2DOptions options = c.options;
    options.bias = operands[2];
    const Tensor y = conv2d(operands[0], operands[1], options);
    const Tensor pooled = max_pool2d(has_relu ? relu(y) : y, c.pool);
    Tensors all = grad(sum(pooled * (remainder(pooled.detach(), 3) + 1)), operands);
    all.push_back(2 * pooled);
    for (Tensor& each : all) each = each.detach();
    return all;
  };
  const auto recorded = compile(gradients);
  const Tensors actual = recorded(), expected = gradients();
  for (std::size_t i = 0; i < expected.size(); ++i)
    EXPECT_TRUE(near(values(actual[i]), values(expected[i]), 0)) << i;
  EXPECT_EQ(
      bool(contains(recorded.recordings().at(0).text, {"pooled_filter_gradient", "pooled_input_gradient"})),
      c.is_rewritten);
}

TEST(PooledGradients, AreThoseOfEagerOps) {
  if (!default_device().is_cpu()) GTEST_SKIP() << "the pass is for the CPU";
  const std::vector<Case> cases = {
      {{37, 15, 16, 1}, 24, 3, 2},
      {{41, 13, 13, 13}, 33, 3, 2},
      {{40, 14, 11, 3}, 20, {2, 5}, {3, 2}, {.padding = Padding::same}},
      {{40, 10, 10, 2}, 20, 2, 2, {.padding = 3}},
      {{35, 1, 999, 2}, 9, {1, 21}, {1, 4}, {.strides = {1, 3}}},
      {{20, 22, 22, 4}, 16, 1, 4},
      {{40, 14, 14, 4}, 24, 3, 2, {.groups = 2}, false},
      {{40, 16, 16, 2}, 24, 3, 2, {.dilation_rate = 2}, false},
  };
  for (const int threads : {1, 3}) {
    set_thread_count(threads);
    for (const Case& c : cases) {
      SCOPED_TRACE(to_string(c.images));
      for (const bool has_relu : {false, true}) check(c, has_relu);
    }
  }
}

}  // namespace
}  // namespace tare::test
