#include "data/pipeline_support.h"
#include "support/files.h"
#include "support/log.h"

namespace tare::test {
namespace {

using data::Sample;

TEST(Sources, ViewsOfAnyStridesAreNotCopied) {
  const Tensor table = counting({6, 4, 5}).to(Device::cpu());
  for (const Tensor& view :
       {transpose(table, {2, 1, 0}), slice(table, 2, {1, 4}), slice(table, 1, {.step = 2}),
        slice(table, 2, {.step = -1}), broadcast_to(table[0][0], {3, 2, 5}), slice(table, 1, {0, 0})}) {
    const data::Dataset data = data::from_tensors(view);
    EXPECT_EQ(memory::stats(Device::cpu()).data, 0_B);
    EXPECT_EQ(read(data.batch(4)), view.to_vector<std::int64_t>());
    EXPECT_EQ(read(data), view.to_vector<std::int64_t>());
  }
}

TEST(Sources, AMapCannotWriteToTheSource) {
  const data::Dataset data = data::from_tensors(Tensor::from(from_to(0, 3))).map([](const Sample& x) {
    Tensor number = x.inputs;
    return Sample{number += 1};
  });
  EXPECT_EQ(read(data), from_to(1, 4));
  EXPECT_EQ(read(data), from_to(1, 4));
}

TEST(Sources, AShuffleGoesAcrossJoinedTensors) {
  const auto rows = [](std::int64_t first, std::int64_t end) {
    return data::from_tensors(Tensor::from(from_to(first, end)), Tensor::from(from_to(first, end)));
  };
  const auto all = data::concatenate({rows(0, 30), rows(30, 31), rows(31, 60)}).shuffle({.seed = 1});
  EXPECT_EQ(read(all.batch(16)), read(data::range(60).shuffle({.seed = 1})));
  const auto zipped = [&](std::int64_t first, std::int64_t end) {
    const data::Dataset numbers = data::range(end).skip(first);
    return data::zip(numbers, numbers);
  };
  EXPECT_EQ(read(data::concatenate({zipped(0, 9), rows(9, 9), zipped(9, 60)}).shuffle({.seed = 1}).batch(4)),
            read(data::range(60).shuffle({.seed = 1})));
  std::vector<data::Dataset> many;  // There are more of them than a batch has rows, and some are empty.
  for (std::int64_t i = 0; i < 90; ++i) many.push_back(rows(i * 2 / 3, (i + 1) * 2 / 3));
  const auto mixed = data::concatenate(many).shuffle({.seed = 1});
  EXPECT_EQ(read(mixed.batch(7)), read(data::range(60).shuffle({.seed = 1})));
  EXPECT_EQ(read(data::concatenate(many)), from_to(0, 60));
  const auto unlike = data::concatenate({rows(0, 3), data::from_tensors(zeros({3}))});
  EXPECT_ERROR(read(unlike.batch(4)), ShapeError, "float32 []", "int64 []");
}

TEST(Sources, AClassOfOnesOwn) {
  struct Squares {
    std::size_t size() const { return count; }
    Sample get(std::int64_t i) const { return {scalar(i * i + offset)}; }
    std::size_t count;
    std::int64_t offset;
  };
  EXPECT_EQ(read(data::from_indexed(Squares{4, 1}, {.workers = 2})), (Numbers{1, 2, 5, 10}));
}

TEST(Sources, FilesByNameOrPattern) {
  const Folder folder;
  const std::string b = folder.write("b.txt", ""), a = folder.write("a.txt", ""),
                    odd = folder.write("[a].x", "");
  folder.write("c.txt/inner", "");
  EXPECT_EQ(data::Files({folder.path() + "/*.txt", odd}).paths(), (std::vector{a, b, odd}));
  EXPECT_EQ(data::to_text(data::list_files(b).begin()->inputs), b);
  EXPECT_ERROR(data::list_files(folder.path() + "/*.csv"), FileError, "*.csv", "no file matches");
  EXPECT_ERROR(data::list_files(folder.path() + "/d.txt"), FileError, "d.txt", "No such file");
  EXPECT_ERROR(data::list_files(folder.path()), FileError, "a folder");
}

TEST(Sources, ClassFoldersPassOverStrayFiles) {
  const Folder folder;
  for (const char* name : {"dog/2.JPG", "dog/more/1.png", "cat/1.jpeg", "cat/._1.jpeg", "cat/Thumbs.db",
                           "cat/notes.txt", ".ipynb_checkpoints/1.png", "__MACOSX/cat/1.png", "LICENSE"}) {
    folder.write(name, "");
  }
  std::filesystem::create_directory_symlink(folder.path(), folder.path() + "/dog/loop");
  const Log log;
  const auto [files, classes] = data::class_folders(folder.path());
  EXPECT_EQ(classes.words(), (std::vector<std::string>{"cat", "dog"}));
  std::string found;
  for (const Sample& file : files)
    found += data::to_text(file.inputs).substr(folder.path().size()) + "=" +
             std::to_string(Tensor(file.targets).item<int>());
  EXPECT_EQ(found, "/cat/1.jpeg=0/dog/2.JPG=1/dog/more/1.png=1");
  ASSERT_EQ(log.lines.size(), 1);
  EXPECT_TRUE(contains(log.lines[0], {"left out 2", "LICENSE"}));
  EXPECT_ERROR(data::class_folders(folder.path() + "/cat"), FileError, "a folder for each class");
  EXPECT_ERROR(data::class_folders(folder.path() + "/bird"), FileError, "bird", "No such file");
}

}  // namespace
}  // namespace tare::test
