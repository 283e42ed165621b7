#include "support/expect.h"

namespace tare::test {
namespace {

data::Dataset numbers(std::int64_t count) {
  return data::from_tensors(counting({count}), counting({count}) * 2);
}

std::vector<Values> epoch(const data::Dataset& data) {
  std::vector<Values> all;
  for (const data::Batch& batch : data) {
    EXPECT_EQ(values(batch.targets), values(Tensor(batch.inputs) * 2));
    all.push_back(values(batch.inputs));
  }
  return all;
}

TEST(Dataset, BatchesKeepOrDropTheRemainder) {
  EXPECT_EQ(epoch(numbers(5).batch(2)), (std::vector<Values>{{0, 1}, {2, 3}, {4}}));
  const data::Dataset whole = numbers(5).batch(2, {.drop_remainder = true});
  EXPECT_EQ(epoch(whole), (std::vector<Values>{{0, 1}, {2, 3}}));
  EXPECT_EQ(whole.size(), 2);
  EXPECT_EQ(whole.samples(), 4);
  EXPECT_EQ(epoch(numbers(2).batch(INT64_MAX)), (std::vector<Values>{{0, 1}}));
  EXPECT_TRUE(epoch(numbers(0).shuffle().batch(3)).empty());
  EXPECT_EQ(Tensor(numbers(3).begin()->inputs).rank(), 0);
}

TEST(Dataset, ShufflesAnewEachEpochAndRepeatablyBySeed) {
  const data::Dataset data = numbers(50).shuffle({.seed = 3}).batch(50);
  const Values first = epoch(data)[0];
  const Values second = epoch(data)[0];
  EXPECT_NE(first, second);
  EXPECT_TRUE(std::ranges::is_permutation(second, values(counting({50}))));
  EXPECT_EQ(epoch(numbers(50).shuffle({.seed = 3}).batch(50))[0], first);
  EXPECT_NE(epoch(numbers(50).shuffle({.seed = 4}).batch(50))[0], first);
}

TEST(Dataset, EveryOrderIsAsLikely) {
  const data::Dataset data = numbers(3).shuffle().batch(3);
  std::map<Values, int> seen;
  for (int i = 0; i < 1200; ++i) ++seen[values(data.begin()->inputs)];
  EXPECT_EQ(seen.size(), 6);
  for (const auto& entry : seen) EXPECT_NEAR(entry.second, 200, 65);  // Five standard deviations.
}

TEST(Dataset, ShufflingBatchesKeepsThemWhole) {
  std::vector<Values> batches = epoch(numbers(7).batch(2).shuffle());
  std::ranges::sort(batches);
  EXPECT_EQ(batches, (std::vector<Values>{{0, 1}, {2, 3}, {4, 5}, {6}}));
}

TEST(Dataset, NeitherCopiesItsSourceNorCountsAgainstTheCap) {
  const Tensor source = zeros({64, 1024}, {.device = Device::cpu()});
  memory::set_limit(256_KiB);
  const data::Dataset data = data::from_tensors(source).batch(64);
  EXPECT_EQ(memory::stats(Device::cpu()).data, 0_B);
  const auto batch = data.begin();
  EXPECT_EQ(Tensor(batch->inputs).shape(), source.shape());
  EXPECT_EQ(memory::stats(Device::cpu()).data, 256_KiB);
}

TEST(Dataset, ExplainsMisuse) {
  EXPECT_ERROR(data::from_tensors(zeros({4, 2}), zeros({3})), ShapeError, "targets {float32 [3]}",
               "4 samples");
  EXPECT_ERROR(data::from_tensors(zeros({})), ShapeError, "first axis");
  EXPECT_ERROR(numbers(4).batch(0), ValueError, "size of 0");
  EXPECT_ERROR(numbers(4).batch(2).batch(2), ValueError, "already");
  EXPECT_ERROR(*numbers(0).begin(), IndexError, "no more");
}

}  // namespace
}  // namespace tare::test
