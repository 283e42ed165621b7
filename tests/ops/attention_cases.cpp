#include <cmath>
#include <numeric>

#include "ops/harness.h"
#include "support/expect.h"

namespace tare::test {
namespace {

struct AttentionExample {
  const char* name;
  std::int64_t batch, targets, sources, heads, key_heads, features, value_features;
  bool is_causal = false;
  std::optional<Shape> bias = {}, mask = {};
  bool is_padded = false;
  double dropout = 0;
};

/// Returns the factors by which dropout() multiplies the weights, with the harness's seed.
Array dropout_factors(const Shape& shape, double rate) {
  set_seed(0);
  return {shape, values(dropout(ones(shape, {float64, Device::cpu()}), rate))};
}

// The inputs are the query, key and value, a bias, a mask, and the lengths of queries and keys.
Array attended(const AttentionExample& e, const Arrays& x) {
  const Array kept = dropout_factors({e.batch, e.heads, e.targets, e.sources}, e.dropout);
  Array y{{e.batch, e.targets, e.heads, e.value_features}, {}};
  for_each_index(y.shape.slice(0, 3), [&](const Index& i) {
    const std::int64_t b = i[0], t = i[1], h = i[2], g = h / (e.heads / e.key_heads);
    const double* query = &x[0].values[x[0].offset({b, t, h, 0})];
    Values sums(e.value_features);
    double total = 0;
    for (std::int64_t s = 0; s < e.sources; ++s) {
      const Index pair{b, h, t, s};
      const bool is_padding = e.is_padded && (static_cast<double>(t) >= x[5].values[b] ||
                                              static_cast<double>(s) >= x[6].values[b]);
      if (is_padding || (e.is_causal && s > t) || (e.mask && x[4][pair] == 0)) continue;
      const double dot =
          std::inner_product(query, query + e.features, &x[1].values[x[1].offset({b, s, g, 0})], 0.0);
      const double weight = std::exp(dot / std::sqrt(e.features) + (e.bias ? x[3][pair] : 0));
      const double* value = &x[2].values[x[2].offset({b, s, g, 0})];
      total += weight;
      for (std::int64_t f = 0; f < e.value_features; ++f) sums[f] += weight * kept[pair] * value[f];
    }
    for (const double sum : sums) y.values.push_back(total > 0 ? sum / total : 0);
  });
  return y;
}

Case attention(const AttentionExample& e) {
  const auto op = [=](const Tensors& x) {
    const auto padded = [&](int i, int lengths) {
      return e.is_padded ? with_lengths(x[i], x[lengths]) : x[i];
    };
    const Tensor y = dot_product_attention(padded(0, 5), padded(1, 6), x[2],
                                           {.bias = e.bias ? x[3] : Tensor(),
                                            .mask = e.mask ? x[4] : Tensor(),
                                            .is_causal = e.is_causal,
                                            .dropout = e.dropout});
    return e.is_padded ? with_lengths(y, {}) : y;
  };
  return {
      e.name,
      {real({e.batch, e.targets, e.heads, e.features}), real({e.batch, e.sources, e.key_heads, e.features}),
       real({e.batch, e.sources, e.key_heads, e.value_features}), e.bias ? real(*e.bias) : booleans({}),
       booleans(e.mask.value_or(Shape())), integers({e.batch}, 0, static_cast<double>(e.targets + 1)),
       integers({e.batch}, 0, static_cast<double>(e.sources + 1))},
      op,
      [=](const Arrays& x) { return attended(e, x); },
      e.targets * e.heads + e.sources + e.features + e.value_features};
}

const Family attention_cases("Attention", [](const Family::Add& add) {
  const std::vector<AttentionExample> all = {
      {"small", 2, 3, 5, 2, 2, 4, 3},
      {"several_blocks", 1, 70, 133, 1, 1, 17, 9},
      {"causal", 1, 133, 133, 1, 1, 8, 8, true},
      {"causal_with_more_queries", 1, 9, 4, 2, 2, 8, 8, true},
      {"causal_with_more_keys", 1, 4, 70, 2, 2, 8, 8, true},
      {"one_query", 2, 1, 133, 4, 2, 19, 35},
      {"one_query_and_no_keys", 1, 1, 0, 2, 2, 8, 8},
      {"grouped", 2, 5, 7, 6, 2, 16, 16},
      {"wide", 1, 3, 35, 1, 1, 100, 72},
      {"wider", 1, 34, 3, 1, 1, 130, 5},
      {"widest", 1, 3, 4, 2, 1, 260, 3, true, Shape{3, 4}},
      {"bias", 2, 66, 5, 2, 1, 3, 3, false, Shape{2, 66, 5}},
      {"bias_of_keys", 2, 66, 130, 1, 1, 3, 3, true, Shape{2, 1, 1, 130}},
      {"mask", 2, 9, 3, 2, 2, 5, 5, false, {}, Shape{2, 1, 9, 3}},
      {"mask_of_samples", 5, 3, 4, 1, 1, 5, 5, false, Shape{3, 1}, Shape{5, 1, 1, 1}},
      {"padded", 6, 7, 5, 1, 1, 8, 8, false, {}, {}, true},
      {"padded_and_causal", 3, 70, 70, 1, 1, 2, 2, true, Shape{70, 70}, {}, true},
      {"dropout", 2, 5, 131, 2, 1, 4, 4, false, {}, {}, false, 0.25},
      {"no_samples", 0, 3, 4, 2, 2, 8, 8, false, Shape{3, 4}},
      {"no_queries", 1, 0, 4, 2, 2, 8, 8},
      {"no_keys", 1, 3, 0, 2, 2, 8, 8},
  };
  for (const AttentionExample& example : all) add(attention(example));
});

TEST(DotProductAttention, NeverReadsPaddingAndSurvivesHugeScores) {
  const Tensor length = Tensor::from<std::int64_t>({2});
  const Tensor keys = with_lengths(tensor({1e4, 2e4, NAN}, {1, 3, 1, 1}), length);
  const Tensor taken = tensor({3, 5, NAN}, {1, 3, 1, 1}).set_requires_grad();
  const Tensor y = dot_product_attention(tensor({1, -1}, {1, 2, 1, 1}), keys, taken);
  EXPECT_EQ(values(y), (Values{5, 3}));
  sum(y).backward();
  EXPECT_EQ(values(taken.grad()), (Values{1, 1, 0}));
}

// Models often hide a key with a large negative bias, and then hide all keys of a padded query.
TEST(DotProductAttention, ABiasThatDwarfsEveryScoreGivesEvenWeights) {
  const Tensor taken = tensor({1, 2, 3, 6}, {1, 4, 1, 1}).set_requires_grad();
  const Tensor y =
      dot_product_attention(ones({1, 1, 1, 1}), ones({1, 4, 1, 1}), taken, {.bias = full({4}, -1e9)});
  EXPECT_EQ(values(y), Values{3});
  sum(y).backward();
  EXPECT_EQ(values(taken.grad()), Values(4, 0.25));
}

TEST(DotProductAttention, NaNInAKeyReachesTheResult) {
  const Tensor y =
      dot_product_attention(ones({1, 1, 1, 1}), tensor({1, NAN}, {1, 2, 1, 1}), ones({1, 2, 1, 1}));
  EXPECT_TRUE(std::isnan(y.item<double>()));
}

TEST(DotProductAttention, NamesWhatDoesNotFit) {
  const Tensor x = ones({2, 3, 4, 8}), three = ones({2, 5, 3, 8});
  EXPECT_ERROR(dot_product_attention(ones({2, 3, 8}), x, x), ShapeError, "[batch, targets, heads, features]");
  EXPECT_ERROR(dot_product_attention(x, three, three), ShapeError, "3 key heads", "4 heads");
  EXPECT_ERROR(dot_product_attention(x, x, x, {.mask = ones({3, 3})}), TypeError, "expected bool",
               "as the bias");
  EXPECT_ERROR(dot_product_attention(x, x, x, {.bias = ones({2, 3, 3})}), ShapeError, "[2, 3, 3]",
               "[2, 4, 3, 3]");
  EXPECT_ERROR(dot_product_attention(x, x, x, {.bias = ones({3}, {int64})}), TypeError, "a bias of int64",
               "to(float32)");
  EXPECT_ERROR(dot_product_attention(x, x, x, {.dropout = 1}), ValueError, "below 1");
  EXPECT_ERROR(dot_product_attention(x, x, x.to(float64)), TypeError, "float32 and float64");
}

}  // namespace
}  // namespace tare::test
