// Trains a speech recogniser with the CTC loss. Convolutions and a GRU map log-mel spectrograms to
// characters.
#include <fmt/format.h>
#include <tare/tare.h>

#include <chrono>
#include <iostream>
#include <set>

#include "../edit_distance.h"
#include "cli/command_line.h"
#include "cli/json_line.h"
#include "spoken_digits.h"
#include "transcripts.h"

using namespace tare;

namespace {

constexpr std::int64_t sample_rate = 16000, mels = 40, stride = 2;

struct Options {
  std::string data, test, save;
  Columns columns;
  std::optional<std::int64_t> epochs, batch = 16, seed = 0;
  bool json = false;
};

/// Returns a log-mel spectrogram with one frame every 10 ms. Each band is standardised over the clip, which
/// cancels differences in loudness and microphone.
Tensor features_of(const std::string& path) {
  const Tensor wave = squeeze(data::read_audio(path, {.rate = sample_rate, .channels = 1}).samples, 1);
  if (!all(isfinite(wave)).item<bool>())
    throw FileError(path + ": the sound has samples that are NaN or infinite");
  const Tensor levels =
      log(mel_spectrogram(wave, sample_rate, {.n_fft = 400, .hop_length = 160}, {.n_mels = mels}) + 1e-6);
  return (levels - mean(levels, 0)) / (stddev(levels, 0) + 1);
}

data::Dataset samples_of(const Utterances& all, const data::Vocabulary& alphabet) {
  const auto load = [&](std::int64_t i, data::Random& /*random*/) {
    const auto& [path, characters, speaker] = all[i];
    const Tensor features = features_of(path);
    std::vector<std::int64_t> labels;
    std::int64_t steps = 0;  // CTC needs a step for each character, and a blank between repeated characters.
    for (const std::string& each : characters) {
      steps += !labels.empty() && labels.back() == alphabet.id(each) ? 2 : 1;
      labels.push_back(alphabet.id(each));
    }
    if (steps > (features.shape()[0] + 1) / stride)
      throw FileError(fmt::format("{}: the sound is too short for the {} characters of its transcript", path,
                                  labels.size()));
    return data::Sample{features, Tensor::from(labels)};
  };
  return data::from_function(std::ssize(all), load, {.workers = thread_count()}).cache();
}

/// Stretches the frequency axis, to imitate a different voice, and masks a few bands.
data::Sample augmented(const data::Sample& sample, data::Random& random) {
  const Tensor band = arange(mels);
  const Tensor source = minimum(round(band * random.uniform(0.88, 1.12)), mels - 1).to(int64);
  const Tensor is_hidden = abs(band - random.uniform(0, mels)) < random.uniform(0, 3);
  return {where(is_hidden, 0, take(sample.inputs, source, 1)), sample.targets};
}

nn::Sequential make_model(std::int64_t classes) {
  return {nn::Conv1D(96, 5, {.strides = stride, .padding = Padding::same}),
          nn::LayerNorm(),
          nn::relu,
          nn::Conv1D(96, 5, {.padding = Padding::same}),
          nn::LayerNorm(),
          nn::relu,
          nn::GRU(96, {.bidirectional = true, .return_sequences = true}),
          nn::Dropout(0.1),
          nn::Dense(classes)};
}

/// Returns the character error rate: the total edit distance divided by the total length of the transcripts.
double character_error(const nn::Module& model, const data::Dataset& batches, const Utterances& all,
                       const data::Vocabulary& alphabet, std::ostream& report) {
  const NoGrad no_grad;
  std::size_t edits = 0, characters = 0, done = 0;
  for (const data::Batch& batch : batches) {
    const Tensor decoded = ctc_greedy_decode(model(Tensor(batch.inputs).to(default_device())));
    for (std::int64_t row = 0; const std::int64_t length : decoded.lengths().to_vector<std::int64_t>()) {
      std::vector<std::string> heard;
      for (const std::int64_t id : slice(decoded[row++], 0, {.stop = length}).to_vector<std::int64_t>())
        heard.push_back(alphabet.word(id));
      const std::vector<std::string>& said = all[done++].characters;
      if (done <= 3)
        report << fmt::format("  said  {}\n  heard {}\n", fmt::join(said, ""), fmt::join(heard, ""));
      edits += edit_distance(heard, said);
      characters += said.size();
    }
  }
  return static_cast<double>(edits) / static_cast<double>(std::max<std::size_t>(characters, 1));
}

data::Vocabulary alphabet_of(const Utterances& train, const Utterances& test) {
  std::set<std::string> characters{""};  // The empty string sorts first, so CTC's blank gets id 0.
  for (const Utterances* part : {&train, &test}) {
    for (const Utterance& each : *part) characters.insert(each.characters.begin(), each.characters.end());
  }
  return data::Vocabulary({characters.begin(), characters.end()});
}

int recognise(const Options& options) {
  std::ostream& report = options.json ? std::cerr : std::cout;
  const auto start = std::chrono::steady_clock::now();
  cli::require_folder_for(options.save);
  if (options.data.empty())
    report << "Using synthetic speech: digits spoken by espeak-ng. Pass --data to use your own\n";
  Utterances train = read_transcripts(options.data.empty() ? spoken_digits() : options.data, options.columns);
  const Utterances test =
      options.test.empty() ? hold_out_speakers(train) : read_transcripts(options.test, options.columns);
  const data::Vocabulary alphabet = alphabet_of(train, test);
  report << fmt::format("{} training and {} test clips, with {} characters\n", train.size(), test.size(),
                        alphabet.size() - 1);

  set_seed(*options.seed);
  const data::Dataset batches =
      samples_of(train, alphabet).shuffle().map(augmented).padded_batch(*options.batch, {.multiple_of = 32});
  const data::Dataset test_batches = samples_of(test, alphabet).padded_batch(*options.batch);
  // A CTC model outputs only blanks for its first few hundred steps, so a small data set needs more epochs.
  const std::int64_t epochs =
      options.epochs.value_or(std::max<std::int64_t>(900 / std::max<std::int64_t>(batches.size(), 1), 12));
  const nn::Sequential model = make_model(alphabet.size());
  const nn::Adam optimizer(
      {.learning_rate = nn::cosine_decay(4e-3, epochs * batches.size()), .global_clipnorm = 5});
  const nn::History history = nn::Trainer(model, optimizer, nn::CTC()).fit(batches, {.epochs = epochs});

  const double error = character_error(model, test_batches, test, alphabet, report);
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  report << fmt::format("Character error {:.1f}% on the test clips, after {:.0f} s\n", 100 * error,
                        seconds.count());
  if (!options.save.empty()) nn::save(model, options.save, {.vocabularies = {{"alphabet", alphabet}}});
  if (options.json) {
    cli::print_json({{"character_error", error},
                     {"train_loss", history["loss"].back()},
                     {"train_samples", std::ssize(train)},
                     {"test_samples", std::ssize(test)},
                     {"seconds", seconds.count()}});
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  cli::CommandLine line("speech", "Trains a speech recogniser, and tests it on held-out speakers.");
  line.option("--data", options.data, "FILE",
              "A CSV of sound files and transcripts (default: synthetic digits, spoken by espeak-ng)");
  line.option("--test", options.test, "FILE",
              "A CSV to test on (default: hold out 20% of the speakers, or else of the files)");
  line.option("--file-column", options.columns.file, "NAME",
              "The column of paths, relative to the CSV's folder (default: file, path or similar)");
  line.option("--transcript-column", options.columns.transcript, "NAME",
              "The column of transcripts (default: transcript, text or similar)");
  line.option("--speaker-column", options.columns.speaker, "NAME",
              "The column of speakers (default: speaker or similar, if there is one)");
  line.option("--epochs", options.epochs, 1,
              "Passes over the training set (default: 12, or enough for 900 steps)");
  line.option("--batch", options.batch, 1, "Clips in a batch (default: 16)");
  line.option("--seed", options.seed, 0, "Seeds the weights, shuffling and augmentation (default: 0)");
  line.option("--save", options.save, "FILE", "Save the weights and the alphabet");
  line.encoding_option(options.columns.encoding);
  line.runtime_options();
  line.flag("--json", options.json, "Print the results as one line of JSON; other output goes to stderr");
  return line.run(argc, argv, [&] { return recognise(options); });
}
