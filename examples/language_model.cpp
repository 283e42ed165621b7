// Trains an LSTM to predict the next word of each line of text, then generates a line. The files are
// streamed, so they can be larger than memory.
#include <fmt/core.h>
#include <tare/tare.h>

#include <iostream>

#include "cli/command_line.h"
#include "cli/json_line.h"

using namespace tare;

namespace {

struct Options {
  std::vector<std::string> files;
  std::string embeddings, encoding, prompt;
  std::optional<std::int64_t> words, units, epochs, steps, batch, seed;
  bool json = false;
};

const std::vector<std::string> reserved = {"<pad>", "<unk>", "<start>", "<end>"};
constexpr std::int64_t unknown_id = 1, start_id = 2, end_id = 3;
constexpr std::int64_t longest = 64;
constexpr data::WordOptions word_options{.lowercase = true, .split_punctuation = true};

struct LanguageModel : nn::Module {
  /// `vectors` holds pretrained embeddings of shape [words, dimensions], or is undefined if there are none.
  LanguageModel(std::int64_t words, std::int64_t units, const Tensor& vectors)
      : embedding(add("embedding", nn::Embedding(words, vectors.defined() ? vectors.shape()[1] : 100,
                                                 {.weights = vectors}))),
        lstm(add("lstm", nn::LSTM(units, {.return_sequences = true}))),
        output(add("output", nn::Dense(words))) {}

  Tensor forward(const Tensor& ids) const override { return output(dropout(lstm(embedding(ids)))); }

  nn::Embedding embedding;
  nn::LSTM lstm;
  nn::Dense output;
  nn::Dropout dropout = add("dropout", nn::Dropout(0.2));
};

/// Turns lines into samples whose targets are the inputs shifted by one word. A long line is cut into several
/// samples.
data::Dataset next_words(const data::Dataset& lines, const data::Vocabulary& vocabulary) {
  const auto pieces = [vocabulary](const data::Sample& line) {
    const Tensor ids = data::encode(data::to_text(line.inputs), vocabulary, {word_options, start_id, end_id});
    const std::int64_t steps = ids.elements() - 1;
    const auto piece = [ids, steps](std::int64_t index, data::Random& /*random*/) {
      const std::int64_t start = index * longest, stop = std::min(start + longest, steps);
      return data::Sample{slice(ids, 0, {start, stop}), slice(ids, 0, {start + 1, stop + 1})};
    };
    return data::from_function((steps + longest - 1) / longest, piece);
  };
  return lines.interleave(pieces, {.cycle = 1});
}

/// Loads pretrained embeddings. Words missing from the file get small random vectors, so that the model can
/// tell them apart.
data::EmbeddingMatrix pretrained(const std::string& path, const data::Vocabulary& vocabulary) {
  const auto [vectors, found] = data::read_embeddings(path, vocabulary);
  const Tensor noise = 0.05 * random_normal(vectors.shape(), like(vectors));
  return {where(any(vectors, -1, {.keepdims = true}), vectors, noise), found};
}

/// Continues `prompt`, sampling each word from the model's predicted distribution.
std::string write_line(const LanguageModel& model, const data::Vocabulary& vocabulary,
                       const std::string& prompt) {
  const NoGrad no_grad;
  std::string line = prompt;
  Tensor ids = data::encode(prompt, vocabulary, {word_options, start_id}), state;
  for (int count = 0; count < longest; ++count) {
    const nn::RecurrentResult result =
        model.lstm.run(model.embedding(expand_dims(ids, 0).to(default_device())), state);
    state = result.state;
    // Never sample a reserved word, except <end> after the first word.
    const std::int64_t first = count == 0 ? end_id + 1 : end_id;
    ids = first + random_categorical(slice(model.output(select(result.sequence, 1, -1)), -1, {first}));
    if (ids.item<std::int64_t>() == end_id) break;
    line += (line.empty() ? "" : " ") + vocabulary.word(ids.item<std::int64_t>());
  }
  return line;
}

int train(const Options& options) {
  if (options.files.empty()) throw ValueError("give at least one text file");
  std::ostream& report = options.json ? std::cerr : std::cout;
  set_seed(options.seed.value_or(0));
  const data::Dataset lines =
      data::text_lines(options.files, {.encoding = options.encoding, .skip_blank = true});
  const auto [train, validation] = lines.split(0.05);
  if (train.begin() == train.end() || validation.begin() == validation.end()) {
    throw ValueError(
        "there are too few lines to hold out 5% for validation; put each sentence on its own line");
  }

  const data::Vocabulary vocabulary =
      data::build_vocabulary(train, {.max_size = options.words.value_or(10000),
                                     .reserved = reserved,
                                     .unknown = unknown_id,
                                     .words = word_options});
  const auto [vectors, found] =
      options.embeddings.empty() ? data::EmbeddingMatrix{} : pretrained(options.embeddings, vocabulary);
  report << fmt::format("{} words, {} with a pretrained vector\n", vocabulary.size(), found) << std::flush;

  const auto batches = [&](const data::Dataset& samples) {
    return samples.bucket_by_length({8, 16, 32, longest}, options.batch.value_or(32));
  };
  const LanguageModel model(vocabulary.size(), options.units.value_or(150), vectors);
  const nn::Trainer trainer(model, nn::Adam({.learning_rate = 3e-3}), nn::cross_entropy,
                            {.metrics = {nn::perplexity}});
  const nn::History history = trainer.fit(batches(next_words(train, vocabulary).shuffle()),
                                          {.epochs = options.epochs.value_or(3),
                                           .validation_data = batches(next_words(validation, vocabulary)),
                                           .max_steps = options.steps});

  const double perplexity = history["val_perplexity"].back();
  const std::string sample = write_line(model, vocabulary, options.prompt);
  report << fmt::format("Validation perplexity {:.1f}\n{}\n", perplexity, sample);
  if (options.json) {
    cli::print_json({{"validation_perplexity", perplexity},
                     {"train_loss", history["loss"].back()},
                     {"words", vocabulary.size()},
                     {"pretrained_words", found},
                     {"sample", sample}});
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  cli::CommandLine line("language_model",
                        "Trains an LSTM to predict the next word, then generates a line of text.");
  line.positional("FILE", options.files, {},
                  "Text files, plain or gzipped, with a sentence or a paragraph on each line");
  line.option("--embeddings", options.embeddings, "FILE",
              "Pretrained word vectors, in the text format of GloVe, word2vec or fastText");
  line.encoding_option(options.encoding);
  line.option("--prompt", options.prompt, "TEXT", "The start of the generated line");
  line.option("--words", options.words, 5, "The size of the vocabulary (default: 10000)");
  line.option("--units", options.units, 1, "The LSTM's hidden size (default: 150)");
  line.option("--epochs", options.epochs, 1, "Passes over the text (default: 3)");
  line.option("--steps", options.steps, 1, "Stop after this many batches in total");
  line.option("--batch", options.batch, 1, "Lines in a batch (default: 32)");
  line.option("--seed", options.seed, 0, "Seeds the weights, shuffling, dropout and sampling (default: 0)");
  line.runtime_options();
  line.flag("--json", options.json, "Print the results as one line of JSON; other output goes to stderr");
  return line.run(argc, argv, [&] { return train(options); });
}
