#include <atomic>
#include <thread>

#include "data/pipeline_support.h"
#include "pipeline/stage.h"
#include "support/files.h"
#include "support/log.h"

namespace tare::test {
namespace {

using data::range;
using data::Sample;

void wait_until(const std::function<bool()>& condition) {
  while (!condition()) std::this_thread::yield();
}

data::Dataset of_kind(bool is_stream, const data::Dataset& data) { return is_stream ? streamed(data) : data; }

Sample fail_at_multiples_of_7(const Sample& x) {
  if (number_of(x) % 7 == 6) throw ValueError("unlucky");
  return x;
}

TEST(Workers, RandomNumbersFollowSeedEpochAndElementAlone) {
  const auto draw = [](const Sample&, data::Random& random) {
    return Sample{(random_uniform({}) * 1e6).to(int64) + random.integer(0, 1 << 30)};
  };
  const Numbers expected = read(range(60).map(draw, {.seed = 1}));
  const Numbers in_order = sorted(expected);
  EXPECT_EQ(std::ranges::adjacent_find(in_order), in_order.end());
  for (const bool is_stream : {false, true}) {
    const data::Dataset source = of_kind(is_stream, range(60));
    const data::Dataset drawn = source.map(draw, {.workers = 5, .seed = 1});
    EXPECT_EQ(read(drawn.batch(7)), expected);
    EXPECT_NE(read(drawn), expected);
    EXPECT_EQ(sorted(read(source.map(draw, {.workers = 3, .ordered = false, .seed = 1}))), in_order);
  }
}

TEST(Workers, RunSideBySideAndUnorderedOnesOvertake) {
  for (const bool is_stream : {false, true}) {
    std::atomic<int> received = 0;
    const auto first_is_slow = [&](const Sample& x) {
      if (number_of(x) == 0) wait_until([&] { return received == 19; });
      return x;
    };
    std::int64_t last = -1;
    for (const Sample& x :
         of_kind(is_stream, range(20)).map(first_is_slow, {.workers = 2, .ordered = false})) {
      last = number_of(x);
      ++received;
    }
    EXPECT_EQ(last, 0);
  }
}

TEST(Workers, AMapWithOneWorkerIsNeverCalledTwiceAtOnce) {
  int calls = 0;  // ThreadSanitizer watches it.
  const auto counted = range(500).map([&](const Sample& x) {
    const int before = calls;
    std::this_thread::yield();
    calls = before + 1;
    return x;
  });
  EXPECT_EQ(read(counted.map([](const Sample& x) { return x; }, {.workers = 4})), from_to(0, 500));
  EXPECT_EQ(calls, 500);
}

TEST(Workers, BuffersAreBoundedInBytes) {
  std::atomic<int> made = 0;
  const auto large = [&](const Sample&) {
    Sample sample{zeros({1 << 18})};
    ++made;
    return sample;
  };
  for (const data::Dataset& data : {range(40).map(large).prefetch({.buffer = 4_MiB}),
                                    range(40).map(large, {.workers = 2, .buffer = 3_MiB})}) {
    made = 0;
    int taken = 0;
    for (auto next = data.begin(); next != data.end(); ++next) {
      EXPECT_EQ(Tensor(next->inputs).elements(), 1 << 18);
      if (++taken == 1) wait_until([&] { return made >= 3; });
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      EXPECT_LE(memory::stats(Device::cpu()).data, 5_MiB + 4_KiB);
    }
    EXPECT_EQ(made, 40);
  }
  EXPECT_EQ(read(range(9).map([](const Sample& x) { return x; }, {.workers = 3, .buffer = 0_B})),
            from_to(0, 9));
}

TEST(Workers, TheBoundHoldsAtTheEndOfTheData) {
  constexpr int workers = 4;
  for (const bool is_stream : {false, true}) {
    std::atomic<int> begun = 0;
    const auto all_at_once = [&](const Sample& x) {
      ++begun;
      wait_until([&] { return begun >= workers; });
      return x;
    };
    // In the second round one worker finds nothing left, and the others a full buffer.
    const data::Dataset source = of_kind(is_stream, range(2 * workers - 1));
    auto next = source.map(all_at_once, {.workers = workers, .buffer = 1_B}).begin();
    EXPECT_EQ(number_of(*next), 0);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    EXPECT_LE(begun, workers + 1);  // The reader holds one.
    EXPECT_EQ(rest(next), from_to(0, 2 * workers - 1));
  }
}

TEST(Workers, TakeTurnsWithAStepThatUsesEveryCore) {
  std::atomic<int> made = 0;
  const auto counted = range(3000).map([&](const Sample& x) { return ++made, x; }, {.workers = 2});
  const data::Cursor next =
      data::Stage::of(counted.batch(10)).open({.threads = data::Context::Threads::take_turns});
  EXPECT_EQ(made, 0);
  Numbers all;
  while (const auto batch = next())
    std::ranges::copy(Tensor(batch->batch.inputs).to_vector<std::int64_t>(), std::back_inserter(all));
  EXPECT_EQ(all, from_to(0, 3000));
}

TEST(Workers, DroppingAnIteratorEndsThreadsThatWouldNeverFinish) {
  const std::int64_t before =
      live_threads() + (std::jthread([] {}).joinable() ? 1 : 0);  // A sanitizer may add one.
  const auto same = [](const Sample& x) { return x; };
  std::atomic<int> seen = 0;
  const auto one_then_none =
      range(9).repeat().map(same, {.workers = 3}).filter([&](const Sample&) { return seen++ == 0; });
  {
    const auto next = one_then_none.map(same, {.workers = 2}).prefetch().begin();
    EXPECT_EQ(number_of(*next), 0);
    wait_until([&] { return seen > 50; });
  }
  wait_until([&] { return live_threads() <= before; });  // The kernel lists a joined thread a little longer.
  EXPECT_EQ(memory::stats(Device::cpu()).data, 0_B);
}

TEST(Workers, AnErrorArrivesInItsPlaceAndIsTriedAgain) {
  const Folder folder;
  for (const char* name : {"a", "b", "c"}) folder.write(name, "");
  std::atomic<bool> is_broken = true;
  const auto open = [&](const Sample& file) {
    if (is_broken && data::to_text(file.inputs).ends_with("/b")) throw std::out_of_range("no such key");
    return Sample{scalar(data::to_text(file.inputs).back())};
  };
  auto next = data::list_files(folder.path() + "/*").map(open, {.workers = 3}).prefetch().begin();
  EXPECT_EQ(number_of(*next), 'a');
  try {
    *++next;
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.what(), folder.path() + "/b: no such key");
    EXPECT_THROW(std::rethrow_if_nested(error), std::out_of_range);
  }
  is_broken = false;
  EXPECT_EQ(rest(next), (Numbers{'b', 'c'}));
}

TEST(Workers, BadSamplesAreSkippedOnlyOnRequestAndCounted) {
  const Log log;
  Numbers good = from_to(0, 50);
  std::erase_if(good, [](std::int64_t i) { return i % 7 == 6; });
  for (const bool is_stream : {false, true}) {
    const data::Dataset flawed = of_kind(is_stream, range(50)).map(fail_at_multiples_of_7, {.workers = 3});
    EXPECT_ERROR(read(flawed.batch(4)), ValueError, "sample 6: unlucky");
    EXPECT_ERROR(read(flawed.skip_errors({.at_most = 2})), ValueError, "sample 20");
    const auto pairs = data::zip(flawed, streamed(range(50))).shuffle().skip_errors().batch(4);
    for (const data::Batch& batch : pairs) EXPECT_EQ(values(batch.inputs), values(batch.targets));
    EXPECT_EQ(sorted(read(pairs)), good);
    EXPECT_EQ(pairs.skipped(), 7);
    EXPECT_TRUE(contains(log.lines.back(), {"skipped 7"}));
  }
  EXPECT_ERROR(read(range(7).skip(6).map(fail_at_multiples_of_7).repeat().skip_errors()), ValueError,
               "unlucky");
}

TEST(Workers, KeepTheOrderForStagesThatGoByIt) {
  const auto first_is_slow = [](const Sample& x) {
    if (number_of(x) == 0) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return x;
  };
  const data::Dataset loose = range(20).map(first_is_slow, {.workers = 3, .ordered = false});
  EXPECT_EQ(read(loose.cache()), from_to(0, 20));
  EXPECT_EQ(read(data::zip(loose, streamed(range(20)))), from_to(0, 20));
  EXPECT_EQ(read(streamed(loose).shard(5, 0)), (Numbers{0, 5, 10, 15}));
  EXPECT_EQ(read(streamed(loose).split(0.5).test), read(streamed(range(20)).split(0.5).test));
  EXPECT_EQ(
      Tensor(nn::predict(nn::Lambda(std::identity()), loose, {.batch_size = 1})).to_vector<std::int64_t>(),
      from_to(0, 20));
}

TEST(Workers, SkippingLosesNothingButBadSamples) {
  const Log log;
  const data::Dataset flawed = streamed(range(13).skip(6)).map(fail_at_multiples_of_7);
  EXPECT_EQ(read(flawed.shard(2, 0).skip_errors()), (Numbers{7, 9, 11}));
  EXPECT_EQ(read(flawed.shard(2, 1).skip_errors()), (Numbers{8, 10, 12}));
  EXPECT_THROW(read(range(9).map(fail_at_multiples_of_7).batch(4).unbatch().skip_errors()), ValueError);
  EXPECT_THROW(read(data::zip(streamed(range(3)), range(4)).skip_errors()), ValueError);

  const auto twice = flawed.skip_errors().repeat(2);
  const auto inner = range(3).interleave([&](const Sample&) { return flawed.skip_errors(); });
  for (int epoch = 0; epoch < 2; ++epoch) {
    EXPECT_EQ(read(twice).size() + read(inner).size(), 5 * 6);
    EXPECT_EQ(twice.skipped(), 2);
    EXPECT_EQ(inner.skipped(), 3);
  }
}

TEST(Generators, EndWhenOneOutlastsTheOthersByFar) {
  const auto build = [](data::Worker worker) -> data::Generator {
    return [left = worker.index == 0 ? 300 : 1](data::Random&) mutable {
      return left-- > 0 ? std::optional(Sample{scalar(0)}) : std::nullopt;
    };
  };
  for (int round = 0; round < 10; ++round) {
    for (const Bytes buffer : {0_B, 2_KiB, 1_MiB})
      EXPECT_EQ(read(data::generate(build, {.workers = 6, .buffer = buffer})).size(), 305);
  }
}

TEST(Generators, TakeTurnsUntilAllHaveEnded) {
  std::atomic<int> built = 0;
  const auto build = [&](data::Worker worker) -> data::Generator {
    ++built;
    return [worker, made = 0](data::Random&) mutable -> std::optional<Sample> {
      if (made > 2 * worker.index) return std::nullopt;
      return Sample{scalar(10 * worker.index + made++)};
    };
  };
  const Numbers expected = {0, 10, 20, 11, 21, 12, 22, 23, 24};
  EXPECT_EQ(read(data::generate(build, {.workers = 3})), expected);
  EXPECT_EQ(built, 3);
  EXPECT_EQ(sorted(read(data::generate(build, {.workers = 3, .ordered = false}))), sorted(expected));
  EXPECT_EQ(read(data::generate(build)), Numbers{0});
}

}  // namespace
}  // namespace tare::test
