// Fine-tunes a language model under a memory cap. docs/tutorials/fine-tuning.md explains each step.
#include <tare/tare.h>

#include <iostream>

using namespace tare;

int main(int argc, char** argv) try {
  if (argc != 6) throw ValueError("usage: fine-tuning MODEL TEXT_FILE TOKENS CAP_IN_MIB OUTPUT_FOLDER");
  const std::string name = argv[1], text_file = argv[2], output = argv[5];
  const std::int64_t tokens = std::stoll(argv[3]);
  memory::set_limit(Bytes(std::stoul(argv[4]) * (1_MiB).count()));

  set_seed(0);
  auto [model, tokenizer] = models::causal_lm(name);
  nn::add_lora(model, {.rank = 8, .alpha = 16});

  const data::Dataset blocks = models::token_blocks(data::text_lines(text_file), tokenizer, tokens);
  const auto [train_blocks, test_blocks] = blocks.split(0.2);
  const data::Dataset train = train_blocks.shuffle().batch(2), test = test_blocks.batch(2);

  const std::int64_t steps = 20;
  const nn::Schedule rate = nn::cosine_decay(0, steps - 2, {.warmup_target = 1e-3, .warmup_steps = 2});
  const nn::Trainer trainer(model, nn::AdamW({.learning_rate = rate}), nn::cross_entropy,
                            {.metrics = {nn::perplexity}});
  std::cout << trainer.plan(train, {.validation_data = test});

  std::cout << "Before: " << trainer.evaluate(test) << '\n';
  trainer.fit(train, {.steps_per_epoch = steps});
  std::cout << "After: " << trainer.evaluate(test) << '\n';
  std::cout << "Peak: " << memory::stats().peak << '\n';

  models::save(model, output);
  std::cout << models::generate(model, tokenizer, "The", {.max_new_tokens = 12}) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
