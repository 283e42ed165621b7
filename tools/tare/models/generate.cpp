#include <tare/core/runtime.h>
#include <tare/models/generate.h>

#include <chrono>
#include <iostream>

#include "base/fail.h"
#include "cli/json_line.h"
#include "tare/models/commands.h"

namespace tare::tool {

int generate(int argc, char** argv) {
  ModelCommand command("generate", "Continues a prompt with a language model, and streams the output.", "");
  models::GenerateOptions options;
  std::optional<std::string> prompt, system;
  std::optional<double> temperature, top_p;
  std::optional<std::int64_t> seed;
  std::string format_file;
  bool is_chat = false, is_plain = false, quantize = false;
  command.option("--prompt", prompt, "TEXT", "The text to continue, or with --chat the user's message");
  command.option("--tokens", options.max_new_tokens, 0, "Maximum number of new tokens (default: 256)");
  command.option("--temperature", temperature, "The sampling temperature (default: 0, which is greedy)");
  command.option("--top-k", options.top_k, 1, "Sample from this many of the likeliest tokens");
  command.option("--top-p", top_p, "Sample from the likeliest tokens whose probabilities add up to this");
  command.option("--repetition-penalty", options.repetition_penalty,
                 "Values above 1 make repeated tokens less likely");
  command.option("--seed", seed, 0, "Seeds the sampling (default: 0)");
  command.flag("--chat", is_chat, "Answer the prompt as the assistant");
  command.option("--system", system, "TEXT", "With --chat: the system message");
  command.option("--chat-format", format_file, "FILE", chat_format_help);
  command.flag("--no-generation-config", is_plain, "Do not read the model's generation_config.json");
  command.flag("--quantize", quantize, "Keep the weights in 8 bits");
  return command.run(argc, argv, [&] {
    if (!prompt) fail<ValueError>("give --prompt TEXT");
    if (!is_chat && (system || !format_file.empty()))
      fail<ValueError>("--system and --chat-format need --chat");
    const std::optional<models::ChatFormat> format = read_chat_format(format_file);
    const auto [model, tokenizer] = models::causal_lm(command.model(), {.quantize = quantize});
    set_seed(seed.value_or(0));

    models::Ids ids;
    options.temperature = temperature.value_or(0);
    options.top_p = top_p.value_or(1);
    options.use_generation_config = !is_plain;
    options.on_token = [&](std::size_t /*prompt*/, std::int64_t id) { ids.push_back(id); };
    if (!command.json)
      options.on_text = [](std::size_t /*prompt*/, std::string_view piece) {
        std::cout << piece << std::flush;
      };
    std::vector<models::Message> messages{{"user", *prompt}};
    if (system) messages.insert(messages.begin(), {"system", *system});

    const auto start = std::chrono::steady_clock::now();
    const std::string written = is_chat ? models::reply(model, tokenizer, messages, options, format)
                                        : models::generate(model, tokenizer, *prompt, options);
    const double speed = static_cast<double>(ids.size()) /
                         std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (command.json) {
      cli::print_json({{"ids", ids}, {"text", written}, {"tokens_per_second", speed}});
    } else {
      std::cout << '\n' << std::flush;
      write_log(LogLevel::info, text("{} tokens, {:.1f} a second", ids.size(), speed));
    }
    return 0;
  });
}

}  // namespace tare::tool
