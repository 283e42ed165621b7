#include "nn/weights_support.h"
#include "support/replicas.h"

namespace tare::test {
namespace {

using WeightOptions = WithFile;

TEST_F(WeightOptions, SaveSkipsRenamesAndTransposes) {
  const nn::Embedding words(130, 3);
  const nn::Dense head(130, {.use_bias = false, .tied_weight = words.weight()});
  const Holder model{{"words", words}, {"unbuilt", nn::Dense(2)}, {"head", head}};
  nn::save(
      model, path,
      {.rename = {{"head", "model.out"}}, .skip = {"words.*", "unbuilt.*"}, .transpose = {"head.weight"}});
  const Fields saved = nn::read_tensors(path);
  ASSERT_EQ(saved.size(), 1);
  EXPECT_EQ(values(saved["model.out.weight"]), values(transpose(words.weight().value())));
  EXPECT_ERROR(nn::read_tensors(path, {"head.weight"}), ValueError, "head.weight");
}

TEST_F(WeightOptions, LoadTransposesAMatrixOfManyPieces) {
  write(counting_file({{"weight", {700, 130}}}));
  const nn::Dense layer(130);
  const nn::LoadOptions options{.transpose = {"weight"}, .allow_missing = true};
  nn::load(layer, path, options);
  EXPECT_EQ(values(layer.weight().value()), values(transpose(counting({700, 130}))));
  EXPECT_TRUE(nn::differences(layer, path, options).empty());
  layer.weight().value().detach()[129][699].fill(0);
  EXPECT_EQ(nn::differences(layer, path, options), std::vector<std::string>{"weight"});
  EXPECT_ERROR(nn::load(layer, path, {.transpose = {"*"}}), ValueError, "'bias'", "matrix");
}

struct NarrowWeights : WithFile {
  static nn::Sequential network(DType dtype = float32) {
    return {nn::Embedding(64, 128, {.dtype = dtype}), nn::Dense(64, {.use_bias = false, .dtype = dtype})};
  }
  static Bytes weight_bytes() {
    Bytes all;
    for (const memory::Owner& owner : memory::owners())
      all = all + (owner.kind == memory::Kind::parameter ? owner.bytes : Bytes());
    return all;
  }

  NarrowWeights() {
    const nn::Sequential published = network(bfloat16);
    published.summary({1}, int64);
    nn::save(published, path);
  }
  nn::Sequential loaded(bool is_wide = false) const {
    const nn::Sequential model = network();
    nn::load(model, path);
    if (is_wide) all_weights(model);
    return model;
  }

  Tensor ids = arange(20, {.device = Device::cpu()});
};

TEST_F(NarrowWeights, TakeHalfTheMemoryUntilTheyCouldChange) {
  const Values expected = values(nn::predict(loaded(true), ids));
  const nn::Sequential model = loaded();
  EXPECT_EQ(values(nn::predict(model, ids)), expected);
  nn::save(model, path);
  EXPECT_EQ(weight_bytes(), 32_KiB);
  model.freeze("0");
  EXPECT_EQ(values(model(ids.to(default_device()))), expected);
  EXPECT_EQ(weight_bytes(), 48_KiB);
  model.parameters()[0].parameter.value().fill(0);
  EXPECT_EQ(weight_bytes(), 64_KiB);
  EXPECT_EQ(values(nn::predict(model, ids)), Values(expected.size()));
}

TEST_F(NarrowWeights, TrainAsFloat32DoesAfterAnEvaluation) {
  for (const int replicas : replica_counts({1, 2})) {
    const auto trained = [&](bool is_wide) {
      const nn::Sequential model = loaded(is_wide);
      const nn::Trainer trainer(model, nn::Adam(), nn::cross_entropy, {.strategy = mirrored(replicas)});
      Values all{trainer.evaluate(ids, ids)["loss"]};
      model.freeze("1");
      all.push_back(trainer.train_on_batch({ids, ids})["loss"]);
      model.unfreeze();
      for (int i = 0; i < 2; ++i) all.push_back(trainer.train_on_batch({ids, ids})["loss"]);
      all.push_back(trainer.evaluate(ids, ids)["loss"]);
      std::ranges::copy(all_weights(model), std::back_inserter(all));
      return all;
    };
    EXPECT_TRUE(near(trained(false), trained(true), 1e-6));
  }
}

TEST_F(NarrowWeights, ArePlannedInTheTypeThatTheyWillHave) {
  const nn::Sequential model = loaded();
  model.freeze("0");
  const nn::Trainer trainer(model, nn::SGD(), nn::cross_entropy);
  for (const nn::PlanOptions& options : {nn::PlanOptions(), {.card = 1_GiB}})
    EXPECT_EQ(trainer.plan({ids, ids}, options).devices[0].training.bytes(memory::Kind::parameter), 48_KiB);
  EXPECT_EQ(weight_bytes(), 32_KiB);
}

TEST_F(NarrowWeights, AreNeverRoundedByALoadOrACopy) {
  const nn::Sequential precise = network();
  precise.summary({1}, int64);
  const nn::Sequential by_load = loaded(), by_copy = loaded();
  nn::save(precise, folder.path() + "/precise.safetensors");
  nn::load(by_load, folder.path() + "/precise.safetensors");
  nn::copy_weights(precise, by_copy);
  EXPECT_EQ(all_weights(by_load), all_weights(precise));
  EXPECT_EQ(all_weights(by_copy), all_weights(precise));
  nn::copy_weights(loaded(), precise);
  EXPECT_EQ(all_weights(precise), all_weights(loaded()));
}

}  // namespace
}  // namespace tare::test
