// Trains a sequence-to-sequence model, and reports its error rates on held-out pairs. By default it learns to
// turn English spelling into pronunciation.
#include <fmt/core.h>

#include <filesystem>
#include <iostream>

#include "cli/command_line.h"
#include "cli/json_line.h"
#include "errors.h"
#include "training.h"

using namespace seq2seq;

namespace {

constexpr const char* cmu_dictionary = "/usr/share/pocketsphinx/model/en-us/cmudict-en-us.dict";

struct Options {
  data::CsvOptions files{.separator = '\t'};
  std::string quotes = "true";
  std::string train, test, load, save;
  std::string source_unit = "character", target_unit = "word", cell = "gru";
  Budget budget;
  std::optional<std::int64_t> units, batch, beam, seed, replicas;
  std::vector<std::string> texts;
  bool json = false;
};

std::vector<std::string> sources_of(const Pairs& pairs) {
  std::vector<std::string> texts;
  for (const Pair& pair : pairs) texts.push_back(pair.source);
  return texts;
}

Translator translator_for(const Pairs& pairs, const Options& options) {
  if (options.units.value_or(4) % 4 != 0) throw ValueError("--units must be a multiple of 4");
  std::vector<std::string> targets;
  for (const Pair& pair : pairs) targets.push_back(pair.targets[0]);
  return {Language::of(sources_of(pairs), options.source_unit), Language::of(targets, options.target_unit),
          options.cell, options.units.value_or(192)};
}

Pairs training_pairs(const Options& options, std::ostream& report) {
  if (!options.train.empty()) return read_pairs(options.train, options.files);
  if (!std::filesystem::exists(cmu_dictionary))
    throw FileError("found no data: pass --train FILE, or install Debian's pocketsphinx-en-us");
  report << "Using the CMU pronouncing dictionary from " << cmu_dictionary << '\n';
  return read_cmu_dictionary(cmu_dictionary);
}

/// Computes and prints the error rates on `test`, along with a few sample outputs.
Errors evaluate(const Translator& translator, const Pairs& test, std::int64_t beam, std::ostream& report) {
  const std::string& unit = translator.target.unit;
  const std::vector<Tokens> outputs = translator.translate(sources_of(test), beam);
  const std::size_t shown = std::min<std::size_t>(test.size(), 10);
  for (std::size_t sample = 0; sample < shown; ++sample) {
    const std::size_t i = (2 * sample + 1) * test.size() / (2 * shown);
    const bool is_right = errors_of({outputs[i]}, {test[i]}, unit).sequences == 0;
    report << fmt::format("  {} -> {}{}\n", test[i].source, joined(outputs[i], unit),
                          is_right ? "" : "   (expected " + test[i].targets[0] + ")");
  }
  const Errors errors = errors_of(outputs, test, unit);
  report << fmt::format("Of {} test sequences {:.2f}% are wrong, and {:.2f}% of their tokens\n", test.size(),
                        100 * errors.sequences, 100 * errors.tokens);
  return errors;
}

int run(Options options) {
  std::ostream& report = options.json ? std::cerr : std::cout;
  const distributed::MirroredStrategy strategy({.replicas = cli::as_int(options.replicas.value_or(1))});
  Budget& budget = options.budget;
  const bool has_budget = budget.minutes || budget.epochs || budget.steps;
  const bool trains = options.load.empty() || has_budget || !options.train.empty();
  if (!has_budget) budget.minutes = 3;
  cli::require_folder_for(options.save);

  Pairs test = options.test.empty() ? Pairs() : merged(read_pairs(options.test, options.files));
  Pairs pairs = trains || (test.empty() && options.texts.empty()) ? training_pairs(options, report) : Pairs();
  if (test.empty() && !pairs.empty()) test = hold_out(pairs);
  if (std::ranges::any_of(pairs, [](const Pair& pair) { return pair.targets.size() > 1; }))
    report << "Training reads only the first two columns\n";

  set_seed(options.seed.value_or(0));
  const Translator translator =
      options.load.empty() ? translator_for(pairs, options) : Translator::load(options.load);
  Trained trained;
  if (trains) {
    report << fmt::format("Training on {} pairs, with {} source and {} target tokens, on {} ({})\n",
                          pairs.size(), translator.source.vocabulary.size(),
                          translator.target.vocabulary.size(), to_string(default_device()),
                          device_info(default_device()).name)
           << std::flush;
    trained = train(translator, pairs, budget, options.batch.value_or(128), options.seed.value_or(0),
                    strategy, report);
  }
  if (!options.save.empty()) translator.save(options.save);

  const std::int64_t beam = options.beam.value_or(4);
  if (!test.empty()) {
    const Errors errors = evaluate(translator, test, beam, report);
    if (options.json) {
      cli::print_json({{"word_error", errors.sequences},
                       {"phoneme_error", errors.tokens},
                       {"epochs", trained.epochs},
                       {"train_loss", trained.loss},
                       {"replicas", strategy.replicas()},
                       {"seconds", trained.seconds},
                       {"peak_bytes", static_cast<std::int64_t>(memory::stats().peak.count())},
                       {"device", to_string(default_device())}});
    }
  }
  const std::vector<Tokens> outputs = translator.translate(options.texts, beam);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string output = joined(outputs[i], translator.target.unit);
    report << options.texts[i] << " -> " << output << '\n';
    if (options.json) cli::print_json({{"source", options.texts[i]}, {"output", output}});
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  cli::CommandLine line("seq2seq",
                        "Trains an encoder and an attention decoder on pairs of texts, and tests them.");
  line.positional("texts", options.texts, {}, "Sources to translate at the end");
  line.option("--train", options.train, "FILE", "Lines of source, tab, target (default: the CMU dictionary)");
  line.option("--test", options.test, "FILE",
              "Like --train; extra columns are other correct answers (default: 5% of the sources, held out)");
  line.choice("--source-by", options.source_unit, {"character", "word"}, "How to split a source into tokens");
  line.choice("--target-by", options.target_unit, {"character", "word"}, "How to split a target into tokens");
  line.choice("--cell", options.cell, {"gru", "lstm"}, "The type of recurrent layer");
  line.encoding_option(options.files.encoding);
  line.choice("--quotes", options.quotes, {"true", "false"},
              "Whether a field in quotes may contain tabs and line breaks");
  line.option("--units", options.units, 4, "The model's width (default: 192)");
  line.option("--minutes", options.budget.minutes, 1,
              "Time to train (default: 3, unless --epochs or --steps is given)");
  line.option("--epochs", options.budget.epochs, 1, "Passes over the training pairs");
  line.option("--steps", options.budget.steps, 1, "Total number of batches to train on");
  line.option("--batch", options.batch, 1, "Pairs in a batch (default: 128)");
  line.option("--beam", options.beam, 1, "Beam width for decoding; 1 is greedy (default: 4)");
  line.option("--seed", options.seed, 0, "Seeds the weights, shuffling and dropout (default: 0)");
  line.option("--save", options.save, "FILE", "Save the model, with its vocabularies, as safetensors");
  line.option("--load", options.load, "FILE",
              "Load a saved model, with its own tokens, cell and width. It is trained further only with "
              "--train, --minutes, --epochs or --steps");
  line.option("--replicas", options.replicas, 1,
              "Split each training batch among this many GPUs or CPU replicas (default: 1)");
  line.runtime_options();
  line.flag("--json", options.json, "Print the results as lines of JSON; other output goes to stderr");
  return line.run(argc, argv, [&] {
    options.files.quotes = options.quotes == "true";
    return run(options);
  });
}
