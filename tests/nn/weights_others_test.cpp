// Weights files that are damaged, sharded, quantised, or in another format.
#include "nn/weights_support.h"

#include <cmath>

namespace tare::test {
namespace {

using namespace std::string_literals;
using OtherWeights = WithFile;

TEST_F(OtherWeights, NoChangedByteGivesOtherValues) {
  const nn::Dense model(2), other(2);
  model(ones({1, 3}));
  other(ones({1, 3}));
  nn::save(model, path);
  const std::string whole = content_of(path);
  const auto before = state_of(other);
  for (std::size_t i = whole.find(":\"") + 2; i < whole.size(); ++i) {
    std::string damaged = whole;
    damaged[i] ^= 0x40;
    write(damaged);
    EXPECT_THROW(nn::load(other, path), FileError) << i;
    EXPECT_THROW(nn::load(nn::Dense(2), path), FileError) << i;
  }
  EXPECT_EQ(state_of(other), before);
}

TEST_F(OtherWeights, ChecksumsThatAnotherToolCarriedOverAreNotItsOwn) {
  write(
      counting_file({{"weight", {2, 1}}, {"bias", {2}}}, R"({"tare.checksums":"000000000000000000000000"})"));
  const nn::Dense model(2);
  nn::load(model, path);
  EXPECT_EQ(state_of(model)["weight"], (Values{0, 1}));
}

TEST_F(OtherWeights, EveryTypeOfTheFormatCanBeSkipped) {
  const std::map<std::string, int> bits = {{"I8", 8},      {"I16", 16},    {"U16", 16},    {"U32", 32},
                                           {"U64", 64},    {"F8_E4M3", 8}, {"F8_E5M2", 8}, {"F8_E8M0", 8},
                                           {"F6_E2M3", 6}, {"F6_E3M2", 6}, {"F4", 4},      {"C64", 64}};
  for (const auto& [type, width] : bits) {
    write(safetensors(R"({"weight":{"dtype":"F32","shape":[1,1],"data_offsets":[0,4]},"bias":{"dtype":")" +
                          type + R"(","shape":[8],"data_offsets":[4,)" + std::to_string(4 + width) + "]}}",
                      "\0\0\0\x40"s + std::string(width, '\1')));
    const nn::Dense model(1, {.use_bias = false});
    nn::load(model, path, {.skip = {"bias"}});
    EXPECT_EQ(state_of(model)["weight"], Values{2});
    EXPECT_EQ(nn::inspect(path).tensors.at(1).stored_type, type);
    EXPECT_ERROR(nn::load(nn::Dense(8), path, {.skip = {"weight"}}), ValueError, "bias", type);
  }
}

TEST_F(OtherWeights, ShardsLoadThroughTheirIndex) {
  folder.write("1.safetensors", counting_file({{"weight", {2, 3}}}));
  folder.write("2.safetensors", counting_file({{"bias", {2}}}));
  const auto index = [&](const std::string& file_of_bias) {
    return folder.write(
        "model.safetensors.index.json",
        R"({"metadata": {}, "weight_map": {"weight": "1.safetensors", "bias": ")" + file_of_bias + "\"}}");
  };
  const nn::Dense model(2);
  nn::load(model, index("2.safetensors"));
  EXPECT_EQ(state_of(model),
            (std::map<std::string, Values>{{"weight", {0, 1, 2, 3, 4, 5}}, {"bias", {0, 1}}}));
  EXPECT_ERROR(nn::load(model, index("3.safetensors")), FileError, "3.safetensors");
  EXPECT_ERROR(nn::load(model, index("1.safetensors")), FileError, "'bias'", "lacks");
  EXPECT_ERROR(nn::load(model, index("../2.safetensors")), FileError, "its own folder");
  EXPECT_ERROR(nn::load(model, folder.write("config.json", R"({"layers": 2})")), FileError, "weight_map");
}

TEST_F(OtherWeights, KerasAndOnnxFilesAreNamedWithTheWayIn) {
  const std::string rest(100, '\0');
  const auto load = [&](const std::string& name, const std::string& start) {
    nn::load(nn::Dense(1), folder.write(name, start + rest));
  };
  EXPECT_ERROR(load("m.keras", "PK\3\4"), FileError, "a Keras model", "model.weights");
  EXPECT_ERROR(load("m.weights.h5", "\x89HDF\r\n\x1A\n"), FileError, "HDF5", "model.weights");
  EXPECT_ERROR(load("model", "\x08\x07\x12\x07pytorch"), FileError, "an ONNX model", "onnx::load");
}

TEST_F(OtherWeights, NormsFromPyTorchNeedTheirEpsilonStated) {
  write(counting_file({{"weight", {2}}, {"bias", {2}}}, R"({"format":"pt"})"));
  EXPECT_ERROR(nn::load(nn::LayerNorm(), path), ValueError, "{.epsilon = 1e-5}");
  const nn::LayerNorm stated({.epsilon = 1e-5});
  nn::load(stated, path);
  EXPECT_TRUE(near(values(stated(tensor({-0.01, 0.01}, {1, 2}))), {0, 1 + std::sqrt(1 / 1.1)}, 1e-5));
}

}  // namespace
}  // namespace tare::test
