// The expected values come from transformers and peft, through tools/fixtures/transformer_cases.py.
#include "models/tiny_models.h"
#include "support/replicas.h"

namespace tare::test {
namespace {

using Decoders = testing::TestWithParam<const char*>;
using Encoders = testing::TestWithParam<const char*>;

Values every_eighth_logit(const models::CausalLM& model) {
  const Tensor logits = with_lengths(nn::predict(model, pad_sequences(sequences)), {});
  return values(slice(concat({logits[0], slice(logits[1], 0, {.stop = 3})}), 1, {.step = 8}));
}

TEST_P(Decoders, GiveTheLogitsOfTransformersFromEachTypeOfFile) {
  for (const DType dtype : {float32, bfloat16, float16}) {
    const TinyModel tiny(GetParam(), dtype);
    EXPECT_TRUE(near(every_eighth_logit(tiny.causal_lm()), tiny.expected["logits"], fixture_tolerance));
  }
}

TEST_P(Decoders, WriteItsGreedyTokensForUnequalPrompts) {
  const TinyModel tiny(GetParam(), bfloat16);
  models::GenerateOptions options{.max_new_tokens = 12, .stop_tokens = Ids()};
  EXPECT_EQ(Json(models::generate_ids(tiny.causal_lm(), sequences, options)), tiny.expected["greedy"]);
  options.repetition_penalty = 1.5;
  EXPECT_EQ(Json(models::generate_ids(tiny.causal_lm(), sequences, options)), tiny.expected["penalised"]);
}

TEST_P(Decoders, TrainWithItsLossesInFullAndWithLora) {
  const TinyModel tiny(GetParam(), bfloat16);
  EXPECT_TRUE(
      near(losses_of(tiny.causal_lm(), language_batch()), tiny.expected["losses"], fixture_tolerance));
  const models::CausalLM model = tiny.causal_lm();
  add_known_lora(model);
  EXPECT_TRUE(near(losses_of(model, language_batch()), tiny.expected["lora_losses"], fixture_tolerance));
}

INSTANTIATE_TEST_SUITE_P(Families, Decoders,
                         testing::Values("gpt2", "gpt2_options", "llama", "llama_options", "llama_linear"));

TEST_P(Encoders, GiveTheLogitsAndHiddenStatesOfTransformers) {
  const TinyModel tiny(GetParam(), float16);
  EXPECT_TRUE(near(outputs_of(tiny.classifier()), tiny.expected["logits"], fixture_tolerance));
  const Tensor padded = pad_sequences(sequences);
  const Fields masked{{"input_ids", with_lengths(padded, {})},
                      {"attention_mask", with_lengths(sequence_mask(padded), {})}};
  EXPECT_TRUE(
      near(values(nn::predict(tiny.classifier(), masked)), tiny.expected["logits"], fixture_tolerance));

  const Tensor types =
      Tensor::from(Ids{0, 0, 0, 1, 1, 1, 1}, {1, 7}) * (tiny.config["model_type"] == "bert" ? 1 : 0);
  const Tensor hidden =
      nn::predict(models::encoder(tiny.path()).model,
                  Fields{{"input_ids", Tensor::from(sequences[0], {1, 7})}, {"token_type_ids", types}});
  EXPECT_TRUE(near(values(slice(hidden, 2, {.step = 4})), tiny.expected["hidden"], fixture_tolerance));
}

TEST_P(Encoders, TrainWithItsLossesInFullAndWithLora) {
  const TinyModel tiny(GetParam(), bfloat16);
  EXPECT_TRUE(
      near(losses_of(tiny.classifier(), labelled_batch()), tiny.expected["losses"], fixture_tolerance));
  const models::Classifier model = tiny.classifier();
  add_known_lora(model);
  EXPECT_TRUE(near(losses_of(model, labelled_batch()), tiny.expected["lora_losses"], fixture_tolerance));
}

INSTANTIATE_TEST_SUITE_P(Families, Encoders, testing::Values("bert", "roberta", "distilbert"));

TEST(Families, TrainAlikeOnReplicasAndInMicroBatches) {
  NEEDS_REPLICAS(3);
  for (const std::string name : {"gpt2", "llama", "roberta"}) {
    const TinyModel tiny(name, bfloat16);
    const auto check = [&](const auto& model, const data::Batch& batch, bool has_lora,
                           const nn::TrainerOptions& options) {
      if (has_lora) add_known_lora(model);
      EXPECT_TRUE(near(losses_of(model, batch, options), tiny.expected[has_lora ? "lora_losses" : "losses"],
                       fixture_tolerance))
          << name;
    };
    for (const bool has_lora : {false, true}) {
      for (const nn::TrainerOptions& options :
           {nn::TrainerOptions{.strategy = mirrored(3)},
            {.memory = {.recompute = nn::Use::always, .micro_batches = 2}}}) {
        name == "roberta" ? check(tiny.classifier(), labelled_batch(), has_lora, options)
                          : check(tiny.causal_lm(), language_batch(), has_lora, options);
      }
    }
  }
}

TEST(Families, TrainInMixedPrecision) {
  const TinyModel tiny("llama", bfloat16);
  for (const auto& [precision, dtype] :
       {std::pair{PrecisionPolicy::mixed_bfloat16, bfloat16}, {PrecisionPolicy::mixed_float16, float16}}) {
    const models::CausalLM model = tiny.causal_lm();
    add_known_lora(model);
    const Values losses =
        losses_of(model, language_batch(), {.precision = precision, .loss_scale = {.initial_scale = 64}});
    EXPECT_TRUE(near(losses, tiny.expected["lora_losses"], 8 * machine_epsilon(dtype)));
  }
}

TEST(Families, ResumeFromCheckpointsWithTheSameBits) {
  const TinyModel tiny("gpt2", bfloat16);
  for (const bool has_lora : {false, true}) {
    const auto train = [&](const std::string& folder, std::int64_t epochs) {
      set_seed(3);
      const models::CausalLM model = models::causal_lm(tiny.path()).model;
      if (has_lora) nn::add_lora(model, {.dropout = 0.2});
      const data::Batch batch = language_batch();
      nn::Trainer(model, nn::AdamW(), nn::cross_entropy)
          .fit(batch.inputs, batch.targets, {.epochs = epochs, .checkpoints = {folder}});
      return all_weights(model);
    };
    const Folder folder;
    train(folder.path(), 2);
    EXPECT_EQ(train(folder.path(), 4), train("", 4));
  }
}

TEST(Families, RefuseMoreTokensThanTheyHavePositions) {
  EXPECT_ERROR(nn::predict(TinyModel("gpt2").causal_lm(), zeros({1, 25}, {int64})), ValueError, "25 tokens",
               "24 positions");
  const auto [model, tokenizer] = models::encoder(TinyModel("roberta", float32, true).path());
  EXPECT_ERROR(models::embed(model, tokenizer, {"short", std::string(23, 'a')}), ValueError, "text 2",
               "23 tokens", "21 positions");
  EXPECT_EQ(values(models::embed(model, tokenizer, {std::string(23, 'a')}, {.max_length = 21})),
            values(models::embed(model, tokenizer, {std::string(21, 'a')})));
}

TEST(Embed, AveragesEachTextAsIfItWereAlone) {
  const auto [model, tokenizer] = models::encoder(TinyModel("bert", float32, true).path());
  const std::vector<std::string> texts{"a", "the longest of them", "four", "middling"};
  const Tensor rows = models::embed(model, tokenizer, texts, {.batch_tokens = 40});
  for (std::int64_t i = 0; i < 4; ++i) {
    const Tensor alone = nn::predict(model, expand_dims(Tensor::from(tokenizer.encode(texts[i])), 0));
    EXPECT_TRUE(near(values(rows[i]), values(mean(alone, 1)), fixture_tolerance));
  }
  EXPECT_EQ(models::embed(model, tokenizer, {}).shape(), Shape({0, 16}));
}

}  // namespace
}  // namespace tare::test
