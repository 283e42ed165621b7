// Tests of loading published models in 8 bits, and of planning them from their config alone.
#include <filesystem>

#include "models/tiny_models.h"

namespace tare::test {
namespace {

TEST(FittingModels, LoadingIn8BitsIsRoundingAfterwardsAndAnAdapterStillNamesItsBase) {
  for (const std::string name : {"llama", "gpt2"}) {
    const TinyModel tiny(name, bfloat16);
    const models::CausalLM later = tiny.causal_lm(),
                           at_once = models::causal_lm(tiny.path(), {.dropout = 0, .quantize = true}).model;
    const Values exact = outputs_of(later);
    later.freeze();
    nn::quantize(later);
    EXPECT_EQ(outputs_of(at_once), outputs_of(later));
    EXPECT_NE(outputs_of(at_once), exact);

    add_known_lora(at_once);
    const Folder saved;
    models::save(at_once, saved.path());
    EXPECT_FALSE(std::filesystem::exists(saved.path() + "/model.safetensors"));
    EXPECT_EQ(outputs_of(models::causal_lm(saved.path(), {.quantize = true}).model), outputs_of(at_once));
  }
}

TEST(FittingModels, APlanFromTheConfigAloneHasTheBytesOfTheRealStep) {
  TinyModel tiny("llama", bfloat16);
  tiny.config["dtype"] = "bfloat16";
  tiny.write();
  const Folder bare;
  bare.write("config.json", tiny.config.dump());
  const data::Dataset batches =
      data::from_tensors(language_batch().inputs, language_batch().targets).batch(2);
  for (const int way : {0, 1, 2}) {
    const auto trainer_for = [&](const std::string& folder, const memory::Budget& budget) {
      const models::CausalLM model(models::Repository(folder),
                                   {.quantize = way == 2, .config_only = folder == bare.path()});
      if (way > 0) nn::add_lora(model);
      return nn::Trainer(model, nn::AdamW(), nn::cross_entropy, {.memory = {.budget = budget}});
    };
    const memory::Budget unused(1_GiB), budget(1_GiB);
    const nn::Trainer imagined = trainer_for(bare.path(), unused);
    const Bytes predicted = imagined.plan(batches).predicted_bytes;
    trainer_for(tiny.path(), budget).fit(batches);
    EXPECT_EQ(budget.stats().peak, predicted) << way;
    EXPECT_ERROR(imagined.fit(batches), ValueError, "can only be planned");
  }
}

}  // namespace
}  // namespace tare::test
