#include <fstream>

#include <sys/wait.h>
#include <unistd.h>

#include "data/pipeline_support.h"
#include "files/files.h"
#include "support/files.h"
#include "support/log.h"

namespace tare::test {
namespace {

using data::Sample;

struct Cache : testing::Test {
  /// The length of each file, `width` times.
  data::Dataset lengths(std::int64_t width = 1) {
    return data::list_files(folder.path() + "/*.txt").map([this, width](const Sample& file) {
      ++calls;
      const auto size = static_cast<std::int64_t>(std::filesystem::file_size(data::to_text(file.inputs)));
      return Sample{full({width}, size, {int64})};
    });
  }
  void SetUp() override {
    for (const char* name : {"a", "bb", "ccc"}) folder.write(name + std::string(".txt"), name);
  }
  testing::AssertionResult is_rebuilt(const data::Dataset& data, const data::CacheOptions& options,
                                      const Numbers& expected, const std::string& reason) const {
    const Log log;
    EXPECT_EQ(read(data.cache(options)), expected);
    return contains(log.lines.empty() ? "" : log.lines[0], {"rebuilding", path, reason});
  }

  Folder folder;
  std::string path = folder.path() + "/cache";
  int calls = 0;
};

TEST_F(Cache, MakesAStreamIndexedAndReadsItOnce) {
  const data::Dataset cached = streamed(lengths()).cache();
  EXPECT_EQ(cached.size(), 3);
  EXPECT_EQ(sorted(read(cached.shuffle().batch(2))), (Numbers{1, 2, 3}));
  EXPECT_EQ(read(cached), (Numbers{1, 2, 3}));
  EXPECT_EQ(calls, 3);
}

TEST_F(Cache, KeepsEveryTypeAndShape) {
  const auto make = [](std::int64_t i, data::Random&) {
    const Tensor values = arange(i / 2 * 3) + i;
    return Sample{{{"bytes", values.to(uint8)}, {"half", reshape(values, {i / 2, 3}).to(bfloat16)}},
                  scalar(i).to(float64),
                  scalar(i % 2).to(boolean)};
  };
  for (const std::int64_t count : {0, 2, 7}) {
    for (const std::string& where : {std::string(), path + std::to_string(count)}) {
      const data::Dataset source = data::from_function(count, make), cached = source.cache({.path = where});
      ASSERT_EQ(cached.size(), count);
      for (auto expected = source.begin(); const Sample& sample : cached) {
        for (const auto part : {&Sample::inputs, &Sample::targets, &Sample::weights}) {
          for (const auto& [name, x] : (*expected).*part)
            EXPECT_EQ(to_string((sample.*part)[name]), to_string(x));
        }
        ++expected;
      }
    }
  }
}

TEST_F(Cache, IsUsedAgainUntilSomethingChanges) {
  lengths().cache({path, "v1"});
  calls = 0;
  EXPECT_EQ(read(lengths().cache({path, "v1"})), (Numbers{1, 2, 3}));
  EXPECT_EQ(calls, 1);  // To compare the first sample.

  EXPECT_TRUE(is_rebuilt(lengths(2), {path, "v1"}, {1, 1, 2, 2, 3, 3}, "int64 [2]"));
  EXPECT_TRUE(is_rebuilt(lengths(), {path, "v2"}, {1, 2, 3}, "'v2'"));
  folder.write("bb.txt", "bbbb");
  EXPECT_TRUE(is_rebuilt(lengths(), {path, "v2"}, {1, 4, 3}, "bb.txt has changed"));
  folder.write("d.txt", "d");
  EXPECT_TRUE(is_rebuilt(lengths(), {path, "v2"}, {1, 4, 3, 1}, "d.txt"));
  EXPECT_TRUE(is_rebuilt(lengths().take(2), {path, "v2"}, {1, 4}, "take 2"));
  data::from_tensors(Tensor::from({1, 2})).cache({path + "2"});
  EXPECT_TRUE(is_rebuilt(data::from_tensors(Tensor::from({1, 3})), {path + "2"}, {1, 3}, "checksum"));
}

TEST_F(Cache, FollowsLabelsAndSeeds) {
  folder.write("classes/cat/1.png", "");
  const auto labels = [&] {
    return data::class_folders(folder.path() + "/classes").files.map([](const Sample& x) {
      return Sample{x.targets};
    });
  };
  const Log quiet;
  labels().cache({path, "v1"});
  std::filesystem::create_directory(folder.path() + "/classes/ant");
  EXPECT_TRUE(is_rebuilt(labels(), {path, "v1"}, {1}, "ant/"));
  const auto some = [](std::uint64_t seed) { return data::range(50).split(0.1, {.seed = seed}).test; };
  some(1).cache({path});
  EXPECT_TRUE(is_rebuilt(some(2), {path}, read(some(2)), "seed 2"));
}

TEST_F(Cache, ADamagedOrNewerOneIsRebuilt) {
  const auto change = [&](std::streamoff place) { std::fstream(path).seekp(place) << '\x7F'; };
  lengths().cache({path});
  const auto size = static_cast<std::streamoff>(std::filesystem::file_size(path));
  change(8);
  EXPECT_TRUE(is_rebuilt(lengths(), {path}, {1, 2, 3}, "version 127"));
  change(size - 30);
  EXPECT_TRUE(is_rebuilt(lengths(), {path}, {1, 2, 3}, "damaged"));
  for (std::streamoff cut = 0; cut < size; cut += 20) {
    std::filesystem::resize_file(path, cut);
    EXPECT_TRUE(is_rebuilt(lengths(), {path}, {1, 2, 3}, "incomplete"));
  }
}

TEST_F(Cache, NothingIsPublishedOrLostByAFailure) {
  const auto fails =
      data::range(5).map([](const Sample& x) { return number_of(x) < 4 ? x : throw ValueError("bad"); });
  EXPECT_ERROR(fails.cache({path}), ValueError, "sample 4: bad");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 3);
  EXPECT_ERROR(lengths().cache({folder.path() + "/a.txt"}), FileError, "a.txt", "not a cache");
  EXPECT_EQ(read(lengths()), (Numbers{1, 2, 3}));
  EXPECT_ERROR(lengths(1000).cache({.limit = 8_KiB}), ValueError, "8.0 KiB");
  EXPECT_ERROR(lengths().repeat().cache(), ValueError, "endless");
  EXPECT_ERROR(lengths().batch(2).cache(), ValueError, "batched");
}

TEST_F(Cache, AugmentationBeforeItIsRefusedUnlessSeeded) {
  const auto draw = [](const Sample&, data::Random& random) {
    return Sample{scalar(random.integer(0, 999))};
  };
  EXPECT_EQ(read(data::range(3).map([](const Sample& x, data::Random&) { return x; }).cache()),
            from_to(0, 3));
  EXPECT_ERROR(data::range(3).map(draw).cache({path}), ValueError, "augment after cache()", "`seed`");
  EXPECT_FALSE(std::filesystem::exists(path));
  EXPECT_ERROR(data::range(3).map([](const Sample&) { return Sample{random_normal({2})}; }).cache(),
               ValueError, "augment");
  EXPECT_EQ(read(data::range(3).map(draw, {.seed = 1}).cache()), read(data::range(3).map(draw, {.seed = 1})));
}

TEST_F(Cache, FormatVersion1StillOpens) {
  // These bytes follow the layout in docs/reference/formats.md, independently of the writer.
  const std::vector<std::uint64_t> words = {0x4843414345524154,
                                            1,
                                            1,
                                            1,
                                            0,
                                            2,
                                            1,
                                            1,
                                            1,
                                            3,
                                            1,
                                            1,
                                            1,
                                            2,
                                            16,
                                            40,
                                            72,
                                            3,
                                            3,
                                            1,
                                            0,
                                            5,
                                            0x3436746E69,
                                            1,
                                            1,
                                            0,
                                            5,
                                            0x3436746E69,
                                            0,
                                            0,
                                            7,
                                            0x676E69776F7267,
                                            2,
                                            7,
                                            0x332065676E6172,
                                            3,
                                            0x70616D,
                                            0,
                                            0x764F7368,
                                            168};
  folder.write("cache", {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(words[0])});
  const Log log;
  const data::Dataset cached = growing(3).cache({path, "growing"});
  EXPECT_TRUE(log.lines.empty());
  const data::Batch all = *cached.padded_batch(3).begin();
  EXPECT_EQ(values(all.inputs), (Values{1, 0, 0, 1, 1, 0, 1, 1, 1}));
  EXPECT_EQ(values(all.targets), (Values{0, 1, 2}));
}

TEST_F(Cache, SeesEveryChangeToTensors) {
  const Tensor labels = zeros({10000}, {int64, Device::cpu()});
  const auto total = [&] {
    return std::ranges::count(read(data::from_tensors(labels).cache({path}).batch(1000)), 1);
  };
  EXPECT_EQ(total(), 0);
  slice(labels, 0, {500, 9500}).fill(1);
  EXPECT_EQ(total(), 9000);
  labels[9876].fill(1);
  EXPECT_EQ(total(), 9001);
}

TEST_F(Cache, WithoutAKeyNeverOutlivesAFunction) {
  const auto scaled_by = [](std::int64_t factor) {  // The first sample is 0 whatever the factor.
    return data::range(3).map([=](const Sample& sample) { return Sample{Tensor(sample.inputs) * factor}; });
  };
  EXPECT_EQ(read(scaled_by(1).cache({path})), (Numbers{0, 1, 2}));
  EXPECT_TRUE(is_rebuilt(scaled_by(255), {path}, {0, 255, 510}, "give it a `key`"));
  EXPECT_TRUE(is_rebuilt(scaled_by(2).cache(), {path}, {0, 2, 4}, "give it a `key`"));
}

TEST_F(Cache, NoticesAFunctionThatChangedUnderItsKey) {
  const auto filled_with = [](std::int64_t value) {
    return data::from_function(2, [=](std::int64_t, data::Random&) { return Sample{scalar(value)}; });
  };
  filled_with(1).cache({path, "v1"});
  EXPECT_TRUE(is_rebuilt(filled_with(2), {path, "v1"}, {2, 2}, "different values"));
}

TEST_F(Cache, ADamagedSampleIsNeverServed) {
  const data::Dataset numbers = data::from_tensors(Tensor::from(Numbers{1, 0x4142434445464748, 3}));
  numbers.cache({path});
  std::string content = folder.read("cache");
  content[content.find("HGFEDCBA")] = 'x';
  folder.write("cache", content);
  EXPECT_TRUE(is_rebuilt(numbers, {path}, {1, 0x4142434445464748, 3}, "damaged"));
}

TEST_F(Cache, WhatAKilledBuildLeftIsSweptUp) {
  const auto hidden_files = [&] {
    return std::ranges::count_if(std::filesystem::directory_iterator(folder.path()), [](const auto& entry) {
      return entry.path().filename().string().starts_with('.');
    });
  };
  if (const pid_t child = fork(); child == 0) {
    const ReplacementFile unfinished(path);
    _exit(0);
  } else {
    waitpid(child, nullptr, 0);
  }
  ASSERT_EQ(hidden_files(), 1);
  const ReplacementFile in_progress(path + "2");
  data::range(3).cache({path});
  EXPECT_EQ(hidden_files(), 1);
}

}  // namespace
}  // namespace tare::test
