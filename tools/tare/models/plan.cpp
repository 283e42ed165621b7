#include <tare/models/causal_lm.h>

#include <filesystem>
#include <iostream>

#include "base/fail.h"
#include "cli/json_line.h"
#include "tare/models/finetuning.h"

namespace tare::tool {

namespace {

Bytes size_from(std::string_view flag, const std::string& words) {
  const memory::Limit size = memory::parse_limit(words);
  if (!std::holds_alternative<Bytes>(size))
    fail<ValueError>("{} is '{}', expected a size such as 24GiB", flag, words);
  return std::get<Bytes>(size);
}

}  // namespace

int plan(int argc, char** argv) {
  ModelCommand command(
      "plan",
      "Predicts from config.json alone whether tare finetune would fit in memory. Takes the same options.",
      "");
  Finetuning options(command);
  std::string card;
  command.option("--card", card, "SIZE",
                 "Plan for an empty GPU of this size, such as 24GiB, instead of this machine");
  return command.run(argc, argv, [&] {
    if (std::filesystem::exists(options.offload) && !std::filesystem::is_directory(options.offload))
      fail<FileError>("{}: this is a file, but --offload needs a folder", options.offload);
    nn::PlanOptions where;
    if (!card.empty()) where.card = size_from("--card", card);
    if (where.card) where.limit = memory::stats().limit;
    const nn::Plan made = plan_from_config(command.model(), options, where);
    const nn::DevicePlan& device = made.devices[0];
    if (!command.json) {
      std::cout << in_terms_of_flags(to_string(made));
      return 0;
    }
    const auto count = [](Bytes bytes) { return static_cast<std::int64_t>(bytes.count()); };
    cli::print_json({{"fits", made.fits},
                     {"predicted_bytes", count(device.training.peak_bytes)},
                     {"required_bytes", count(made.required_bytes)},
                     {"limit_bytes", count(device.limit)},
                     {"fitting", to_string(device.training.fitting)},
                     {"advice", in_terms_of_flags(made.advice)}});
    return 0;
  });
}

}  // namespace tare::tool
