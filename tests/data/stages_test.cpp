#include <map>
#include <set>

#include "data/pipeline_support.h"
#include "support/log.h"

namespace tare::test {
namespace {

using data::range;
using data::Sample;

/// Stages must mean the same for both kinds of data set.
struct EitherKind : testing::TestWithParam<bool> {
  static data::Dataset of(const data::Dataset& data) { return GetParam() ? streamed(data) : data; }
  static data::Dataset numbers(std::int64_t count) { return of(range(count)); }
};
INSTANTIATE_TEST_SUITE_P(Stages, EitherKind, testing::Bool());

TEST_P(EitherKind, TakeSkipAndShard) {
  EXPECT_EQ(read(numbers(10).skip(2).take(3)), (Numbers{2, 3, 4}));
  EXPECT_EQ(read(numbers(3).take(INT64_MAX)), from_to(0, 3));
  EXPECT_TRUE(read(numbers(3).skip(INT64_MAX)).empty());
  EXPECT_EQ(read(numbers(10).shard(3, 1)), (Numbers{1, 4, 7}));
  EXPECT_EQ(read(numbers(10).shard(2, 1).shard(2, 1).skip(1)), (Numbers{7}));
  EXPECT_EQ(read(numbers(7).batch(2).skip(2)), (Numbers{4, 5, 6}));
  EXPECT_EQ(read(numbers(7).batch(2, {.drop_remainder = true}).unbatch()), from_to(0, 6));
}

TEST_P(EitherKind, RepeatShufflesEachRoundAnew) {
  EXPECT_EQ(read(numbers(2).repeat(3)), (Numbers{0, 1, 0, 1, 0, 1}));
  EXPECT_TRUE(read(numbers(0).repeat()).empty());
  EXPECT_TRUE(read(numbers(3).repeat(0)).empty());
  const Numbers both = read(numbers(30).shuffle().repeat().take(60));
  const Numbers first(both.begin(), both.begin() + 30), second(both.begin() + 30, both.end());
  EXPECT_NE(first, second);
  EXPECT_EQ(sorted(first), from_to(0, 30));
  EXPECT_EQ(sorted(second), from_to(0, 30));
}

TEST_P(EitherKind, Joins) {
  EXPECT_EQ(read(data::concatenate({numbers(2), range(0), range(3)}).batch(4)), (Numbers{0, 1, 0, 1, 2}));
  EXPECT_EQ(read(data::interleave({numbers(5), range(11).skip(10), range(23).skip(20)}, 2)),
            (Numbers{0, 1, 10, 20, 21, 2, 3, 22, 4}));
  // This order is what tf.data gives.
  const auto six_times = [](const Sample& x) { return range(number_of(x) + 1).skip(number_of(x)).repeat(6); };
  EXPECT_EQ(
      read(numbers(6).skip(1).interleave(six_times, {.cycle = 2, .block = 4})),
      (Numbers{1, 1, 1, 1, 2, 2, 2, 2, 1, 1, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4, 3, 3, 4, 4, 5, 5, 5, 5, 5, 5}));
}

TEST_P(EitherKind, BranchesOfAShuffleStayInStep) {
  const data::Dataset mixed = numbers(40).shuffle();
  const auto doubled = mixed.map([](const Sample& x) { return Sample{Tensor(x.inputs) * 2}; });
  for (const data::Batch& batch : data::zip(mixed, doubled).batch(16))
    EXPECT_EQ(values(batch.targets), values(Tensor(batch.inputs) * 2));
  const Sample named = *data::zip({{"a", mixed}, {"b", data::zip({{"c", doubled}})}}).begin();
  EXPECT_EQ(values(named.inputs["b.c"]), values(named.inputs["a"] * 2));
}

TEST_P(EitherKind, ZipRefusesUnequalSizesUnlessAsked) {
  EXPECT_ERROR(read(data::zip(numbers(3), numbers(4))), ValueError, "shortest");
  EXPECT_EQ(read(data::zip(numbers(4), numbers(3), {.shortest = true})), from_to(0, 3));
  EXPECT_EQ(read(data::zip(numbers(3), numbers(2).repeat())), from_to(0, 3));
}

TEST_P(EitherKind, APositionGoesOnInAnotherPipeline) {
  const auto noisy = [](const Sample& x, data::Random& random) {
    return Sample{Tensor(x.inputs) * 1000 + random.integer(0, 1000)};
  };
  const std::vector<std::function<data::Dataset(const data::Dataset&)>> ends = {
      [](const data::Dataset& x) { return x.batch(4); },
      [](const data::Dataset& x) { return x.repeat(3).batch(7).prefetch(); },
      [](const data::Dataset& x) { return data::concatenate({x, x.take(9)}).take(30); },
      [](const data::Dataset& x) { return data::zip(x, x).batch(3).unbatch().take(20); },
      [](const data::Dataset& x) { return data::interleave({x, x.take(5)}, 2); }};
  for (const auto& end : ends) {
    const auto build = [&](int workers) {
      set_seed(5);
      return end(numbers(25).shuffle({.buffer = 8_KiB}).map(noisy, {.workers = workers}));
    };
    for (const int steps : {0, 1, 6}) {
      const data::Dataset first = build(1), second = build(3);
      read(first);
      auto next = first.begin();
      for (int step = 0; step < steps; ++step) ++next;
      const data::Position position = next.position();
      EXPECT_EQ(position, (data::Position{1, steps}));
      EXPECT_EQ(rest(second.begin(position)), rest(next));
      EXPECT_EQ(read(second), read(first));
    }
  }
}

TEST_P(EitherKind, SplitsNeverOverlapAndKeepTheirOrder) {
  for (const double fraction : {0.2, 0.5, 0.93}) {
    const auto [train, test] = numbers(1000).split(fraction);
    Numbers all = read(train);
    const Numbers held = read(test);
    EXPECT_NEAR(static_cast<double>(held.size()), 1000 * fraction, GetParam() ? 1 : 1e-9);
    EXPECT_EQ(held, sorted(read(test.shuffle())));
    EXPECT_NE(held, read(numbers(1000).split(fraction, {.seed = 1}).test));
    all.insert(all.end(), held.begin(), held.end());
    EXPECT_EQ(sorted(all), from_to(0, 1000));
  }
  EXPECT_ERROR(numbers(9).shuffle().split(0.5), ValueError, "overlap", "before shuffle()");
  EXPECT_ERROR(numbers(9).split(20), ValueError, "fraction");
  const auto some = numbers(9).filter([](const Sample&) { return random_uniform({}).item<float>() < 0.9F; });
  EXPECT_ERROR(read(some.split(0.5).test), ValueError, "'filter'", "overlap");
  const auto noise = [](const Sample&, data::Random& random) { return Sample{scalar(random.integer(0, 9))}; };
  EXPECT_ERROR(read(streamed(numbers(9).map(noise)).split(0.5).test), ValueError, "'map'", "overlap");
  EXPECT_ERROR(read(numbers(9).interleave([](const Sample&) { return range(3).shuffle(); }).split(0.5).test),
               ValueError, "overlap");
  EXPECT_ERROR(numbers(9).repeat(2).split(0.5), ValueError, "before repeat()");
}

TEST_P(EitherKind, AStratifiedSplitTakesItsShareOfEachClass) {
  const auto labelled = numbers(1000).map([](const Sample& x) {
    return Sample{x.inputs, scalar(number_of(x) % 100 == 0 ? 7 : number_of(x) % 2)};
  });
  std::map<std::int64_t, int> counts;
  for (const Sample& x : labelled.split(0.2, {.stratify = true}).test)
    ++counts[Tensor(x.targets).item<std::int64_t>()];
  EXPECT_EQ(counts, (std::map<std::int64_t, int>{{0, 98}, {1, 100}, {7, 2}}));
  EXPECT_ERROR(read(numbers(9).split(0.5, {.stratify = true}).test), ValueError, "one integer");
}

TEST_P(EitherKind, PaddedBatchesCarryTheirLengths) {
  const data::Batch batch = *of(growing(3)).padded_batch(8).begin();
  EXPECT_EQ(values(batch.inputs), (Values{1, 0, 0, 1, 1, 0, 1, 1, 1}));
  EXPECT_EQ(values(Tensor(batch.inputs).lengths()), (Values{1, 2, 3}));
  EXPECT_EQ(values(batch.targets), (Values{0, 1, 2}));
  EXPECT_EQ(Tensor(of(growing(5)).padded_batch(8, {.multiple_of = 4}).begin()->inputs).shape(),
            (Shape{5, 8}));
  EXPECT_EQ(Tensor(of(growing(5)).padded_batch(2, {.length = 9}).begin()->inputs).shape(), (Shape{2, 9}));
  EXPECT_EQ(read(of(growing(4)).padded_batch(3).unbatch()), Numbers(10, 1));
  EXPECT_ERROR(read(of(growing(5)).padded_batch(8, {.length = 4})), ShapeError, "sample 4", "length of 5");
  EXPECT_ERROR(read(of(growing(5)).batch(8)), ShapeError, "sample 1", "int64 [2]", "padded_batch");
  EXPECT_ERROR(read(of(growing(5)).padded_batch(8, {.fixed = {"inputs"}})), ShapeError, "sample 1");
  EXPECT_ERROR(read(of(growing(5)).padded_batch(8, {.fixed = {"imputs"}})), ValueError, "'imputs'");
}

TEST(Stages, FixedFieldsGetNoLengths) {
  const auto both =
      growing(3).map([](const Sample& x) { return Sample{{{"words", x.inputs}, {"size", ones({2})}}}; });
  const data::Batch batch = *both.padded_batch(3, {.fixed = {"size"}, .multiple_of = 8}).begin();
  EXPECT_EQ(batch.inputs["size"].shape(), (Shape{3, 2}));
  EXPECT_FALSE(batch.inputs["size"].lengths().defined());
}

TEST(Stages, BucketsHoldLikeLengths) {
  std::vector<std::pair<std::int64_t, Values>> batches;
  for (const data::Batch& batch : growing(9).bucket_by_length({3, 6}, 2))
    batches.emplace_back(Tensor(batch.inputs).shape()[1], values(Tensor(batch.inputs).lengths()));
  EXPECT_EQ(batches,
            (decltype(batches){{3, {1, 2}}, {6, {4, 5}}, {8, {7, 8}}, {3, {3}}, {6, {6}}, {9, {9}}}));
  EXPECT_EQ(read(growing(9).bucket_by_length({3, 6}, 2, {.drop_remainder = true})).size(), 2 * (3 + 6 + 8));
  EXPECT_ERROR(growing(9).bucket_by_length({6, 3}, 2), ValueError, "increasing");
}

TEST(Stages, KnowTheirSizesWithoutReading) {
  EXPECT_EQ(range(10).repeat(3).shard(4, 1).size(), 8);
  EXPECT_EQ(range(10).repeat().batch(4).take(5).size(), 5);
  EXPECT_EQ(range(12).batch(4).take(2).samples(), 8);
  EXPECT_FALSE(streamed(range(3)).batch(2).has_size());
  EXPECT_ERROR(streamed(range(3)).size(), ValueError, "cache()");
  EXPECT_ERROR(range(3).repeat().size(), ValueError, "endless");
  EXPECT_ERROR(range(3).begin({0, 4}), IndexError, "no element 4");
}

TEST(Shuffle, ALargeOneIsAWholePermutationWithoutPattern) {
  constexpr std::int64_t size = 100'003;
  const auto mixed = data::from_tensors(Tensor::from(from_to(0, size))).shuffle().batch(size);
  const Numbers order = read(mixed);
  EXPECT_EQ(sorted(order), from_to(0, size));
  EXPECT_NE(order, read(mixed));
  // Chi-square of neighbours' and of positions' tenths. Both have about 81 degrees of freedom.
  std::array<double, 100> neighbours{}, places{};
  for (std::int64_t i = 1; i < size; ++i) {
    ++neighbours[order[i - 1] * 10 / size * 10 + order[i] * 10 / size];
    ++places[i % 10 * 10 + order[i] % 10];
  }
  for (const auto& counts : {neighbours, places}) {
    double chi_square = 0;
    for (const double count : counts) chi_square += (count - 1000) * (count - 1000) / 1000;
    EXPECT_NEAR(chi_square, 81, 51);  // Four standard deviations.
  }
}

TEST(Shuffle, ABufferIsBoundedInBytes) {
  const auto large = data::from_function(
      200, [](std::int64_t i, data::Random&) { return Sample{scalar(i), zeros({1 << 14})}; });
  Numbers order;
  for (const Sample& sample : streamed(large).shuffle({.buffer = 1_MiB})) {
    EXPECT_LE(memory::stats(Device::cpu()).data, 1_MiB + 128_KiB);
    EXPECT_LE(number_of(sample), std::ssize(order) + 16);
    order.push_back(number_of(sample));
  }
  EXPECT_NE(order, from_to(0, 200));
  EXPECT_EQ(sorted(order), from_to(0, 200));
}

TEST(RandomInStages, HasTheStatedDistributions) {
  data::Random random(1);
  constexpr int count = 40'000;
  double mean = 0, square = 0, uniform = 0;
  std::set<std::int64_t> integers;
  for (int i = 0; i < count; ++i) {
    const double x = random.normal(3, 2);
    mean += x / count;
    square += (x - 3) * (x - 3) / count;
    uniform += random.uniform(2, 4) / count;
    integers.insert(random.integer(-2, 2));
  }
  // Five standard errors each.
  EXPECT_NEAR(mean, 3, 0.05);
  EXPECT_NEAR(square, 4, 0.142);
  EXPECT_NEAR(uniform, 3, 0.015);
  EXPECT_EQ(integers, (std::set<std::int64_t>{-2, -1, 0, 1}));
  EXPECT_ERROR(random.integer(1, 1), ValueError, "no integer");
}

}  // namespace
}  // namespace tare::test
