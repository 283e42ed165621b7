#include <filesystem>

#include "models/tiny_models.h"

namespace tare::test {
namespace {

bool has_file(const Folder& folder, const std::string& name) {
  return std::filesystem::exists(folder.path() + '/' + name);
}

TEST(ModelFiles, MayBeShardedAndLackThePrefixAndHoldOldConstants) {
  TinyModel tiny("gpt2");
  const Values expected = outputs_of(tiny.causal_lm());
  std::map<std::string, Tensor> shards[2];
  shards[0]["h.0.attn.bias"] = ones({1, 1, 4, 4});
  Json index;
  for (int i = 0; const auto& [name, x] : tiny.tensors) {
    const std::string bare = name.substr(name.find('.') + 1);
    shards[++i % 2][bare] = x;
    index["weight_map"][bare] = i % 2 == 0 ? "a.safetensors" : "b.safetensors";
  }
  std::filesystem::remove(tiny.path() + "/model.safetensors");
  EXPECT_ERROR(tiny.causal_lm(), FileError, "model.safetensors");
  tiny.folder.write("a.safetensors", safetensors_of(shards[0]));
  tiny.folder.write("b.safetensors", safetensors_of(shards[1]));
  tiny.folder.write("model.safetensors.index.json", index.dump());
  EXPECT_EQ(outputs_of(tiny.causal_lm()), expected);

  index["weight_map"]["wte.weight"] = "../a.safetensors";
  tiny.folder.write("model.safetensors.index.json", index.dump());
  EXPECT_ERROR(tiny.causal_lm(), FileError, "../a.safetensors", "own folder");
}

TEST(ModelFiles, OptionsThatAreNotImplementedAreRefusedByName) {
  const std::tuple<const char*, const char*, Json> cases[] = {
      {"gpt2", "add_cross_attention", true},
      {"gpt2", "activation_function", "quick_gelu"},
      {"gpt2", "model_type", "t5"},
      {"llama", "sliding_window", 8},
      {"llama", "partial_rotary_factor", 0.5},
      {"llama", "quantization_config", {{"bits", 4}}},
      {"bert", "position_embedding_type", "relative_key"},
      {"bert", "is_decoder", true}};
  for (const auto& [name, key, value] : cases) {
    TinyModel tiny(name);
    tiny.config[key] = value;
    tiny.write();
    EXPECT_ERROR(std::string(name) == "bert" ? void(tiny.classifier()) : void(tiny.causal_lm()), ValueError,
                 key);
  }
  TinyModel tiny("llama");
  tiny.config["rope_scaling"] = {{"type", "yarn"}, {"factor", 2}};
  EXPECT_ERROR(tiny.write().causal_lm(), ValueError, "yarn");
  EXPECT_ERROR(TinyModel("bert").causal_lm(), ValueError, "an encoder");
  EXPECT_ERROR(TinyModel("gpt2").classifier(), ValueError, "a language model");
}

TEST(ModelFiles, MustBeWholeAndFitTheirConfig) {
  TinyModel tiny("llama");
  tiny.config["num_hidden_layers"] = 1;
  EXPECT_ERROR(tiny.write().causal_lm(), ValueError, "unexpected: 'model.layers.1");
  tiny.config["num_hidden_layers"] = "two";
  EXPECT_ERROR(tiny.write().causal_lm(), FileError, "config.json", "num_hidden_layers");
  tiny.config["num_hidden_layers"] = 2;
  tiny.write().folder.write("model.safetensors", safetensors_of(tiny.tensors).substr(0, 9000));
  EXPECT_ERROR(tiny.causal_lm(), FileError, "model.safetensors", "truncated");
  tiny.folder.write("config.json", "{\"model_type\": ");
  EXPECT_ERROR(tiny.causal_lm(), FileError, "config.json", "not JSON");
}

TEST(ModelFiles, AreSavedWithTheNamesAndAxesThatTheyCameWith) {
  for (const char* name : {"gpt2", "gpt2_options", "llama"}) {
    const TinyModel tiny(name, bfloat16);
    const Folder out;
    models::save(tiny.causal_lm(), out.path());
    const Fields saved = nn::read_tensors(out.path() + "/model.safetensors");
    EXPECT_EQ(saved.size(), tiny.tensors.size());
    for (const auto& [tensor, x] : tiny.tensors) {
      EXPECT_EQ(saved[tensor].shape(), x.shape());
      EXPECT_EQ(values(saved[tensor]), values(x));
    }
    EXPECT_EQ(Json::parse(out.read("config.json"))["dtype"], "float32");
  }
}

TEST(ModelFiles, ReplaceLinksButNeverWhatThoseLeadToOrOtherFiles) {
  const TinyModel tiny("llama");
  const Folder linked, other;
  for (const auto& file : std::filesystem::directory_iterator(tiny.path()))
    std::filesystem::create_symlink(file, linked.path() / file.path().filename());
  const std::string config = tiny.folder.read("config.json");
  const models::CausalLM model = tiny.causal_lm();
  losses_of(model, language_batch());
  models::save(model, linked.path());
  EXPECT_EQ(tiny.folder.read("model.safetensors"), safetensors_of(tiny.tensors));
  EXPECT_EQ(tiny.folder.read("config.json"), config);
  EXPECT_EQ(outputs_of(models::causal_lm(linked.path()).model), outputs_of(model));

  other.write("vocab.txt", "mine");
  EXPECT_ERROR(models::save(model, other.path()), FileError, "holds no model", "vocab.txt");
  other.write("config.json", R"({"port": 80})");
  EXPECT_ERROR(models::save(model, other.path()), FileError, "holds no model", "config.json");
}

TEST(ModelFiles, OfOtherWeightsOrSettingsDoNotResumeACheckpoint) {
  TinyModel tiny("llama");
  const Folder folder;
  const auto train = [&] {
    const data::Batch batch = language_batch();
    nn::Trainer(tiny.write().causal_lm(), nn::SGD(), nn::cross_entropy)
        .fit(batch.inputs, batch.targets, {.checkpoints = {folder.path()}});
  };
  train();
  tiny.config["rope_theta"] = 200;
  EXPECT_ERROR(train(), ValueError, "model");
  tiny.config = tiny.expected["config"];
  train();
  tiny.tensors["model.layers.1.mlp.up_proj.weight"][3][3].fill(1);
  EXPECT_ERROR(train(), ValueError, "model");
}

TEST(Classifiers, GiveTheProbabilitiesThatTheirProblemHas) {
  TinyModel tiny("bert");
  EXPECT_TRUE(near(values(tiny.classifier().probabilities(zeros({3}))), Values(3, 1. / 3), 1e-6));
  tiny.config["problem_type"] = "multi_label_classification";
  EXPECT_EQ(values(tiny.write().classifier().probabilities(zeros({3}))), Values(3, 0.5));
  tiny.config["problem_type"] = "regression";
  EXPECT_ERROR(tiny.write().classifier().probabilities(zeros({3})), ValueError, "regression");
}

TEST(Adapters, AreSavedAloneAndLoadWithTheirBase) {
  const TinyModel tiny("gpt2", bfloat16);
  const models::CausalLM model = tiny.causal_lm();
  add_known_lora(model);
  const Folder out;
  models::save(model, out.path());
  EXPECT_FALSE(has_file(out, "model.safetensors") || has_file(out, "config.json"));
  const Fields saved = nn::read_tensors(out.path() + "/adapter_model.safetensors");
  EXPECT_EQ(saved.size(), 2 * 4 * 2);
  EXPECT_EQ(saved["base_model.model.transformer.h.1.attn.c_attn.lora_B.weight"].shape(), Shape({48, 2}));
  const Values adapted = outputs_of(model);
  EXPECT_EQ(outputs_of(models::causal_lm(out.path()).model), adapted);

  Json config = Json::parse(out.read("adapter_config.json"));
  config["modules_to_save"] = {"lm_head"};
  out.write("adapter_config.json", config.dump());
  EXPECT_ERROR(models::causal_lm(out.path()), ValueError, "modules_to_save", "unties");
  config["use_dora"] = true;
  out.write("adapter_config.json", config.dump());
  EXPECT_ERROR(models::causal_lm(out.path()), ValueError, "use_dora");

  nn::merge_lora(model);
  models::save(model, out.path());
  EXPECT_FALSE(has_file(out, "adapter_config.json"));
  EXPECT_TRUE(near(outputs_of(models::causal_lm(out.path()).model), adapted, fixture_tolerance));
}

TEST(Adapters, BringTheirBaseIfThatHasChanged) {
  const TinyModel tiny("llama", bfloat16);
  const models::CausalLM model = tiny.causal_lm();
  losses_of(model, language_batch());
  add_known_lora(model);
  const Folder out;
  models::save(model, out.path());
  EXPECT_EQ(outputs_of(models::causal_lm(out.path()).model), outputs_of(model));

  // The folder holds a trained base model, which is not the base of the model saved next.
  const models::CausalLM other = tiny.causal_lm();
  add_known_lora(other);
  models::save(other, out.path());
  EXPECT_TRUE(near(outputs_of(models::causal_lm(out.path()).model), outputs_of(other), fixture_tolerance));
}

TEST(Classifiers, KeepTheirHeadOnlyForTheSameLabels) {
  TinyModel tiny("distilbert");
  tiny.config["id2label"] = {{"0", "c"}, {"1", "a"}, {"2", "b"}};
  const Values own = outputs_of(tiny.write().classifier());
  const models::Classifier same = models::classifier(tiny.path(), {.labels = {"a", "b", "c"}}).model;
  EXPECT_EQ(same.labels(), (std::vector<std::string>{"a", "b", "c"}));
  EXPECT_TRUE(near(outputs_of(same), {own[1], own[2], own[0], own[4], own[5], own[3]}, fixture_tolerance));
  EXPECT_NE(outputs_of(models::classifier(tiny.path(), {.labels = {"x", "y", "z"}}).model), own);

  tiny.config["architectures"] = {"DistilBertForTokenClassification"};
  EXPECT_ERROR(tiny.write().classifier(), ValueError, "no head", "labels");
}

TEST(Classifiers, SaveANewHeadAndItsLabelsInFullOrWithAnAdapter) {
  for (const char* name : {"bert", "roberta", "distilbert"}) {
    const Folder bare;
    models::save(models::encoder(TinyModel(name).path()).model, bare.path());
    for (const bool has_lora : {false, true}) {
      const std::vector<std::string> labels{"né", "b\"", "0"};
      const models::Classifier model = models::classifier(bare.path(), {.labels = labels}).model;
      if (has_lora) nn::add_lora(model);
      losses_of(model, labelled_batch());
      const Folder out;
      models::save(model, out.path());
      EXPECT_EQ(has_file(out, "model.safetensors"), !has_lora);
      const models::Classifier again = models::classifier(out.path()).model;
      EXPECT_EQ(again.labels(), labels);
      EXPECT_EQ(outputs_of(again), outputs_of(model)) << name;
    }
  }
}

}  // namespace
}  // namespace tare::test
