// Parts of a data set stay apart in every epoch, and shuffles mix.
#include <random>
#include <set>

#include "data/pipeline_support.h"
#include "support/files.h"

namespace tare::test {
namespace {

TEST(HeldOut, ShardsOfAShuffleAreDisjointAndStayTheSame) {
  const auto same = [](const data::Sample& sample) { return sample; };
  const data::Dataset all = data::range(8);
  for (const data::Dataset& shuffled :
       {all.shuffle(), all.shuffle().map(same), streamed(all).shuffle(), all.shuffle().cache()}) {
    const data::Dataset first = shuffled.shard(2, 0), second = shuffled.shard(2, 1);
    std::set<Numbers> orders;
    for (int epoch = 0; epoch < 8; ++epoch) {
      EXPECT_EQ(sorted(*orders.insert(read(first)).first), (Numbers{0, 2, 4, 6}));
      EXPECT_EQ(sorted(read(second)), (Numbers{1, 3, 5, 7}));
    }
    EXPECT_GT(orders.size(), 1);
  }
}

TEST(HeldOut, WhatWouldLeakInALaterEpochIsRefused) {
  const data::Dataset shuffled = data::range(8).shuffle();
  EXPECT_ERROR(shuffled.skip(2), ValueError, "split() before shuffle()");
  EXPECT_ERROR(shuffled.batch(2).skip(1), ValueError, "split() before shuffle()");
  EXPECT_ERROR(shuffled.batch(2).shard(2, 0), ValueError, "shard before shuffle()");
  EXPECT_ERROR(shuffled.split(0.5), ValueError, "shuffle");
  const data::Dataset by_chance =
      data::range(100).filter([](const data::Sample&) { return random_uniform({}).item<double>() < 0.5; });
  EXPECT_ERROR(read(by_chance.shard(2, 0)), ValueError, "would overlap");
  EXPECT_ERROR(read(by_chance.split(0.5).test), ValueError, "would overlap");
}

TEST(HeldOut, ACacheOfAShuffleHasANewOrderInEachEpoch) {
  const Folder folder;
  for (const std::string& path : {std::string(), folder.path() + "/cache"}) {
    const data::Dataset cached = data::range(50).shuffle().cache({path});
    const Numbers first = read(cached);
    EXPECT_NE(read(cached), first);
    EXPECT_EQ(sorted(first), from_to(0, 50));
    const auto [train, test] = cached.split(0.2);
    EXPECT_EQ(sorted(read(data::concatenate({train, test}))), from_to(0, 50));
  }
}

TEST(HeldOut, AWideSortedTableIsMixed) {
  std::string content = "label", zeros;
  for (int column = 0; column < 50; ++column) {
    content += ",c" + std::to_string(column);
    zeros += ",0";
  }
  for (int row = 0; row < 20000; ++row) content += (row < 10000 ? "\n0" : "\n1") + zeros;
  const Folder folder;
  double second_class = 0;
  for (const data::Sample& row :
       data::csv(folder.write("t.csv", content), {.targets = {"label"}}).shuffle().take(8000))
    second_class += Tensor(row.targets).item<double>();
  EXPECT_NEAR(second_class, 4000, 200);  // Over five standard deviations.
}

TEST(HeldOut, ASortedStreamBeyondTheBufferIsRefused) {
  const data::Dataset sorted_by_class = data::from_function(
      2400, [](std::int64_t i, data::Random&) { return data::Sample{zeros({16384}), scalar(i / 1200)}; });
  EXPECT_ERROR(read(streamed(sorted_by_class).shuffle()), ValueError, "would not be mixed", "cache()");
}

TEST(HeldOut, AGeneratorWithStateIsNotCopiedToWorkers) {
  const auto with_engine = [](unsigned seed) {
    return [engine = std::mt19937_64(seed)](data::Random&) mutable {
      return data::Sample{scalar(static_cast<std::int64_t>(engine() >> 1U))};
    };
  };
  EXPECT_ERROR(data::generate(with_engine(0), {.workers = 8}), ValueError, "same samples", "data::Worker");
  EXPECT_ERROR(data::generate(data::Generator(with_engine(0)), {.workers = 8}), ValueError, "same samples");
  const auto for_worker = [&](data::Worker worker) -> data::Generator { return with_engine(worker.index); };
  for (const data::Dataset& drawn :
       {data::generate(with_engine(0)), data::generate(for_worker, {.workers = 8})}) {
    const Numbers all = read(drawn.take(800));
    EXPECT_EQ(std::set(all.begin(), all.end()).size(), 800);
  }
}

TEST(HeldOut, SamplesThatComeTwiceAreNotSplit) {
  const data::Dataset all = data::range(10);
  EXPECT_ERROR(data::concatenate({all, all}).split(0.2), ValueError, "appear twice");
  EXPECT_ERROR(all.repeat(2).cache().split(0.2), ValueError, "appear twice");
  EXPECT_EQ(data::concatenate({all.take(5), all.skip(5)}).split(0.2).test.size(), 2);
}

TEST(HeldOut, InputsAndTargetsAreNotShuffledApart) {
  const data::Dataset all = data::range(10);
  EXPECT_ERROR(data::zip(all.shuffle(), all), ValueError, "shuffle after zip()");
  EXPECT_ERROR(data::zip(all.shuffle(), all.shuffle()), ValueError, "shuffle after zip()");
  for (const data::Sample& pair : data::zip(all.shuffle({.seed = 1}), all.shuffle({.seed = 1})))
    EXPECT_EQ(values(Tensor(pair.inputs)), values(Tensor(pair.targets)));
}

}  // namespace
}  // namespace tare::test
