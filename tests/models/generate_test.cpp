#include <cmath>

#include "models/tiny_models.h"

namespace tare::test {
namespace {

Values next_logits(const models::CausalLM& model, const Ids& ids) {
  return values(nn::predict(model, expand_dims(Tensor::from(ids), 0))[0][-1]);
}

TEST(Generate, StopsEachPromptAtItsOwnStopToken) {
  TinyModel tiny("gpt2");
  tiny.folder.write("generation_config.json", R"({"eos_token_id": [25, 27], "do_sample": true})");
  EXPECT_EQ(models::generate_ids(tiny.causal_lm(), sequences),
            (std::vector<Ids>{{26, 19, 6, 9, 19, 6, 26, 25}, {6, 27}}));

  tiny.folder.write("generation_config.json", R"({"num_beams": 4})");
  EXPECT_ERROR(models::generate_ids(tiny.causal_lm(), sequences), ValueError, "num_beams",
               "use_generation_config");
  EXPECT_EQ(models::generate_ids(tiny.causal_lm(), sequences,
                                 {.max_new_tokens = 1, .use_generation_config = false}),
            (std::vector<Ids>{{26}, {6}}));
}

TEST(Generate, UsesEveryPositionAndNoMore) {
  const models::CausalLM model = TinyModel("gpt2").causal_lm();
  EXPECT_EQ(models::generate_ids(model, sequences, {.stop_tokens = Ids()})[0].size(), 24 - 7 + 1);
  EXPECT_ERROR(models::generate_ids(model, sequences, {.max_new_tokens = 19}), ValueError, "19",
               "24 positions");
  EXPECT_ERROR(models::generate_ids(model, {Ids(25, 1)}), ValueError, "25 tokens", "24 positions");
  EXPECT_ERROR(models::generate_ids(model, {Ids()}), ValueError, "no tokens");
  EXPECT_ERROR(models::generate_ids(model, sequences, {.top_p = 0.5}), ValueError, "temperature");
}

TEST(Generate, TakesALongPromptInChunksAsAForwardPassWould) {
  const models::CausalLM model = TinyModel("llama").causal_lm();
  std::vector<Ids> prompts{{}, {3, 1, 4}};
  for (int i = 0; i < 530; ++i) prompts[0].push_back(i * i % 31);
  const std::vector<Ids> written =
      models::generate_ids(model, prompts, {.max_new_tokens = 2, .stop_tokens = Ids()});
  for (std::size_t i = 0; i < prompts.size(); ++i) {
    for (const std::int64_t id : written[i]) {
      const Values logits = next_logits(model, prompts[i]);
      EXPECT_EQ(id, std::ranges::max_element(logits) - logits.begin());
      prompts[i].push_back(id);
    }
  }
}

TEST(Generate, DrawsByTemperatureAmongTheTopKAndThenTheTopP) {
  constexpr double temperature = 2, draws = 600;
  const models::CausalLM model = TinyModel("gpt2").causal_lm();
  const Values logits = next_logits(model, {7});
  std::vector<std::pair<double, std::int64_t>> kept;
  for (const double logit : logits) kept.emplace_back(std::exp(logit / temperature), kept.size());
  std::ranges::sort(kept, std::greater());
  double top_six = 0, nucleus = 0;
  for (int i = 0; i < 6; ++i) top_six += kept[i].first;
  std::size_t count = 0;
  while (nucleus < 0.6 * top_six) nucleus += kept[count++].first;
  ASSERT_GT(count, 1);

  const auto draw = [&] {
    set_seed(1);
    return models::generate_ids(model, std::vector(draws, Ids{7}),
                                {.max_new_tokens = 1, .temperature = temperature, .top_k = 6, .top_p = 0.6});
  };
  const std::vector<Ids> drawn = draw();
  EXPECT_EQ(draw(), drawn);
  for (std::size_t i = 0; i < kept.size(); ++i) {
    const double p = i < count ? kept[i].first / nucleus : 0;
    EXPECT_NEAR(std::ranges::count(drawn, Ids{kept[i].second}), draws * p,
                4 * std::sqrt(draws * p * (1 - p)));
  }
}

TEST(Generate, StreamsTheTextThatItReturns) {
  const auto [model, tokenizer] = models::causal_lm(TinyModel("llama", float32, true).path());
  std::vector<std::string> streamed(2);
  std::vector<Ids> ids(2);
  const std::vector<std::string> texts =
      models::generate_batch(model, tokenizer, {"", "é"},
                             {.max_new_tokens = 40,
                              .temperature = 3,
                              .stop_tokens = Ids(),
                              .on_token = [&](std::size_t i, std::int64_t id) { ids[i].push_back(id); },
                              .on_text =
                                  [&](std::size_t i, std::string_view piece) {
                                    EXPECT_NO_THROW(Json(piece).dump());  // dump() throws on invalid UTF-8.
                                    streamed[i] += piece;
                                  }});
  EXPECT_EQ(streamed, texts);
  for (const int i : {0, 1}) EXPECT_EQ(texts[i], tokenizer.decode(ids[i], {.skip_special_tokens = true}));
}

}  // namespace
}  // namespace tare::test
