#include <filesystem>

#include "nn/weights_support.h"

namespace tare::test {
namespace {

namespace fs = std::filesystem;
using Weights = WithFile;

nn::Sequential network(std::int64_t classes = 2, DType dtype = float32) {
  return {nn::Dense(3, {.bias_initializer = nn::uniform(), .dtype = dtype}), nn::BatchNorm({.dtype = dtype}),
          nn::Dense(classes, {.dtype = dtype})};
}

nn::Sequential built(const nn::Sequential& model, std::int64_t inputs = 4, DType dtype = float32) {
  const nn::Training training;
  model(random_normal({5, inputs}, {dtype}));
  return model;
}

/// Two weights of 4 MiB.
nn::Sequential large() {
  return {nn::Dense(1024, {.use_bias = false}), nn::Dense(1024, {.use_bias = false})};
}

TEST_F(Weights, LoadIntoAModelThatNeverRanWithoutItsInitialisers) {
  const nn::Sequential saved = built(network());
  nn::save(saved, path);
  const auto refuse = [](const Shape&, const TensorOptions&) -> Tensor {
    throw std::logic_error("initialised");
  };
  const nn::Sequential model{nn::Dense(3, {.kernel_initializer = refuse}), nn::BatchNorm(), nn::Dense(2)};
  model.freeze("2");
  nn::load(model, path);
  EXPECT_EQ(state_of(model), state_of(saved));
  EXPECT_EQ(values(model(counting({2, 4}))), values(saved(counting({2, 4}))));
  EXPECT_TRUE(model.parameters().front().parameter.value().requires_grad());
  EXPECT_FALSE(model.parameters().back().parameter.value().requires_grad());
  EXPECT_FALSE(model.buffers().front().parameter.value().requires_grad());
}

TEST_F(Weights, CarryMetadataAndVocabularies) {
  const data::Vocabulary words({"?", "a \"b\"\n", "żółw", std::string(1, '\0')}, {.unknown = 0});
  nn::save(built(network()), path,
           {.metadata = {{"epoch", "3"}}, .vocabularies = {{"words", words}, {"none", data::Vocabulary()}}});
  for (const nn::WeightsInfo& info : {nn::inspect(path), nn::load(network(), path)}) {
    EXPECT_EQ(info.metadata, (std::map<std::string, std::string>{{"epoch", "3"}}));
    EXPECT_EQ(info.vocabularies.at("words").words(), words.words());
    EXPECT_EQ(info.vocabularies.at("words").unknown(), 0);
    EXPECT_EQ(info.vocabularies.at("none").unknown(), std::nullopt);
    ASSERT_EQ(info.tensors.size(), 8);
    EXPECT_EQ(info.tensors[0].name, "0.weight");
    EXPECT_EQ(info.tensors[0].shape, Shape({3, 4}));
  }
  const nn::Sequential none;
  EXPECT_ERROR(nn::save(none, path, {.metadata = {{"tare.layout", ""}}}), ValueError, "reserved");
  EXPECT_ERROR(nn::save(none, path, {.metadata = {{"key", "\xff"}}}), ValueError, "UTF-8");
  EXPECT_ERROR(nn::save(none, path, {.vocabularies = {{"latin", data::Vocabulary({"caf\xe9"})}}}), ValueError,
               "'latin'", "UTF-8");
}

TEST_F(Weights, LoadInPlaceSoThatARecordingSeesThem) {
  const nn::Sequential saved = built(network());
  const nn::Sequential model = built(network());
  nn::save(saved, path);

  const auto step = compile(
      [&](const Tensor& x) {
        const NoGrad no_grad;

        return model(x);
      },
      {.execution = Execution::recorded});
  const Tensor x = counting({2, 4});
  step(x);

  nn::load(model, path);
  EXPECT_TRUE(near(values(step(x)), values(saved(x)), 1e-5));
  EXPECT_EQ(step.recordings().size(), 1);
}

TEST_F(Weights, LoadOntoEveryDevice) {
  const nn::Sequential saved = built(network());
  nn::save(saved, path);
  for (const Device device : devices()) {
    const nn::Sequential model = network();
    nn::load(model, path, {.device = device});
    for (const auto& named : model.parameters()) EXPECT_EQ(named.parameter.value().device(), device);
    EXPECT_EQ(state_of(model), state_of(saved));
  }
}

TEST_F(Weights, ConvertBetweenFloatingTypesOnly) {
  for (const DType from : {float16, bfloat16, float32, float64}) {
    const nn::Embedding saved(2, 3, {.weights = counting({2, 3}), .dtype = from});
    nn::save(saved, path);
    EXPECT_EQ(nn::inspect(path).tensors[0].dtype, from);
    for (const DType to : {float16, bfloat16, float32, float64}) {
      const nn::Embedding model(2, 3, {.dtype = to});
      nn::load(model, path);
      EXPECT_EQ(model.weight().value().dtype(), to);
      EXPECT_EQ(state_of(model), state_of(saved));
    }
  }
  write(safetensors(R"({"weight":{"dtype":"U8","shape":[1,1],"data_offsets":[0,1]}})", "x"));
  EXPECT_ERROR(nn::load(nn::Embedding(1, 1), path), ValueError,
               "got uint8 (U8 in the file), expected float32");
}

TEST_F(Weights, OneErrorListsEveryDifferenceAndNothingChanges) {
  write(counting_file({{"0.weight", {3, 4}}, {"0.bias", {3}}, {"1.weight", {5, 3}}, {"extra", {1}}}));
  const nn::Sequential model{nn::Dense(3), nn::Dense(2)};
  EXPECT_ERROR(nn::load(model, path), ValueError, path, "missing: '1.bias'", "unexpected: 'extra'",
               "mismatched: '1.weight': got [5, 3], expected [2, any]");
  EXPECT_FALSE(model.parameters()[0].parameter.is_built());

  const auto before = state_of(built(model, 7));
  EXPECT_ERROR(nn::load(model, path), ValueError, "'0.weight': got [3, 4], expected [3, 7]", "'1.weight'");
  nn::save(built({nn::Dense(3), nn::Dense(2)}, 7), path);
  fs::resize_file(path, fs::file_size(path) - 1);
  EXPECT_ERROR(nn::load(model, path), FileError, "truncated");
  EXPECT_EQ(state_of(model), before);
}

TEST_F(Weights, RunningOutOfMemoryChangesNothing) {
  nn::save(built(large(), 1024), path);
  const nn::Sequential model = large();
  model.layers()[0](counting({1, 1024}));
  const auto before = state_of(*model.layers()[0]);
  memory::set_limit(default_device(), memory::stats().live + 3_MiB);
  EXPECT_ERROR(nn::load(model, path), OutOfMemory, "4.0 MiB");
  EXPECT_EQ(state_of(*model.layers()[0]), before);
  EXPECT_FALSE(model.parameters()[1].parameter.is_built());
}

TEST_F(Weights, SaveAndLoadAtTheCap) {
  const nn::Sequential model = large();
  const nn::Sequential uninitialised = large();
  uninitialised.summary({1, 1024});
  const auto before = state_of(built(model, 1024));
  memory::release_cache();
  memory::set_limit(default_device(), memory::stats().reserved);
  const std::size_t allocations = memory::stats().allocations;
  nn::save(model, path);
  nn::load(model, path);
  EXPECT_EQ(memory::stats().allocations, allocations);
  EXPECT_EQ(state_of(model), before);

  nn::save(uninitialised, path);
  nn::load(model, path);
  memory::set_limit(memory::unlimited);
  EXPECT_TRUE(near(state_of(model)["1.weight"], state_of(uninitialised)["1.weight"], 1e-7));
}

TEST_F(Weights, SavingNeedsShapes) {
  const nn::Sequential model = network();
  EXPECT_ERROR(nn::save(model, path), ValueError, "'0.weight'", "'2.weight'", "summary()");
  EXPECT_TRUE(fs::is_empty(folder.path()));
  model.summary({1, 4});
  nn::save(model, path);
  const nn::Sequential other = network();
  nn::load(other, path);
  EXPECT_EQ(state_of(other), state_of(model));
}

TEST_F(Weights, AFailedSaveLeavesTheOldFileAndNoLitter) {
  write("old");
  const nn::Sequential model = built(large(), 1024);
  EXPECT_ERROR(const FullDisk full(5 << 20); nn::save(model, path), FileError, path, "cannot write");
  EXPECT_ERROR(nn::save(model, folder.path() + "/absent/file"), FileError, "absent/file", "No such");
  EXPECT_ERROR(nn::save(model, folder.path()), FileError, "folder");
  EXPECT_EQ(content_of(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST_F(Weights, SavingKeepsLinksAndPermissions) {
  write("old");
  const std::string link = folder.path() + "/latest";
  fs::create_symlink(path, link);
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  nn::save(nn::Embedding(2, 2), link);
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(nn::inspect(path).tensors.size(), 1);
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Weights, LoadIntoASubmoduleWithoutItsHead) {
  const nn::Sequential saved = built(network(2));
  nn::save(saved, path);
  const nn::Sequential body = network(7);
  const Holder model{{"outer", Holder{{"body", body}}}, {"other", nn::Dense(1)}};
  nn::load(model, path, {.submodule = "outer.body", .skip = {"2.*"}});
  EXPECT_EQ(state_of(*body.layers()[0]), state_of(*saved.layers()[0]));
  EXPECT_EQ(body(counting({1, 4})).shape(), Shape({1, 7}));
  EXPECT_ERROR(nn::load(model, path, {.submodule = "outer.bod"}), ValueError, "'outer.bod'", "'body'");
}

TEST_F(Weights, RenameWholePartsOfNamesByTheLongestPrefix) {
  write(counting_file({{"net.a.weight", {1, 1}}, {"net.ab.weight", {2, 1}}, {"table", {3, 1}}}));
  const Holder model{{"x", nn::Embedding(1, 1)}, {"ab", nn::Embedding(2, 1)}, {"y", nn::Embedding(3, 1)}};
  nn::load(model, path, {.rename = {{"net.", ""}, {"net.a", "x"}, {"table", "y.weight"}}});
  EXPECT_EQ(state_of(model), (std::map<std::string, Values>{
                                 {"x.weight", {0}}, {"ab.weight", {0, 1}}, {"y.weight", {0, 1, 2}}}));
  EXPECT_ERROR(nn::load(model, path, {.rename = {{"", "z"}}}), ValueError, "'table' (as 'z.table')");
  // A pattern may name either side.
  nn::load(model, path, {.rename = {{"net", ""}, {"table", "y.weight"}}, .skip = {"tab*", "x.*", "a.*"}});
}

TEST_F(Weights, WhatIsSharedIsSavedOnceAndLoadsFromAnyName) {
  const auto tied = [] {
    const nn::Embedding table(3, 2);
    return Holder{{"in", table},
                  {"again", table},
                  {"out", nn::Dense(3, {.use_bias = false, .tied_weight = table.weight()})}};
  };
  nn::save(tied(), path);
  EXPECT_EQ(shapes_in(path), (std::map<std::string, Shape>{{"in.weight", {3, 2}}}));
  for (const char* name : {"in.weight", "again.weight", "out.weight"}) {
    write(counting_file({{name, {3, 2}}}));
    const Holder model = tied();
    nn::load(model, path);
    EXPECT_EQ(state_of(model)["in.weight"], values(counting({6})));
  }

  nn::save(tied(), path, {.layout = nn::Layout::pytorch});
  EXPECT_EQ(shapes_in(path).size(), 3);
  nn::load(tied(), path);
  nn::save(Holder{{"in", nn::Embedding(3, 2)}, {"out", nn::Embedding(3, 2)}}, path);
  EXPECT_ERROR(nn::load(tied(), path), ValueError, "'in.weight' and 'out.weight' differ", "skip");
  nn::load(tied(), path, {.skip = {"out.*"}});
}

}  // namespace
}  // namespace tare::test
