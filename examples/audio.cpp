// Trains a Conv1D network to classify sound files from their raw waveforms. Files are decoded and resampled
// in the background, while the previous batch trains.
#include <fmt/core.h>
#include <tare/tare.h>

#include <filesystem>
#include <iostream>

#include "cli/command_line.h"
#include "cli/json_line.h"

using namespace tare;

namespace {

struct Options {
  std::string data, file_column = "file", label_column = "label", encoding, save;
  std::optional<std::int64_t> rate = 16000, frames = 16000, epochs = 20, batch = 32, seed = 0;
  bool json = false;
};

/// Lists the sound files and their classes, from a folder of class folders or from a CSV file.
data::ClassFolders find_files(const Options& options) {
  if (options.data.empty())
    throw ValueError("--data is required: pass a folder with one subfolder for each class, or a CSV file");
  if (std::filesystem::is_directory(options.data))
    return data::class_folders(options.data, {{".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff"}});

  const std::string &file = options.file_column, &label = options.label_column;
  const data::CsvOptions columns = {.inputs = {file},
                                    .targets = {label},
                                    .categorical = {label},
                                    .text = {file},
                                    .encoding = options.encoding};
  const auto locate = [folder = std::filesystem::path(options.data).parent_path()](const data::Sample& row) {
    return data::Sample{data::from_text((folder / data::to_text(row.inputs)).string()), Tensor(row.targets)};
  };
  // Caching the rows lets us split and shuffle the whole list. It holds only paths and labels, no audio.
  return {data::csv(options.data, columns).map(locate).cache(),
          data::describe_csv(options.data, columns)[label].categories};
}

/// Loads the files as mono clips of equal length, and batches them.
data::Dataset clips(const data::Dataset& files, const Options& options) {
  const data::AudioOptions format = {.rate = options.rate, .channels = 1, .frames = options.frames};
  const auto load = [format](const data::Sample& file) {
    return data::Sample{data::read_audio(data::to_text(file.inputs), format).samples, file.targets};
  };
  return files.map(load, {.workers = data::every_core}).batch(*options.batch);
}

/// The first layer's filters span 5 ms at 16 kHz, which is long enough to tell pitches apart.
nn::Sequential make_model(std::int64_t classes) {
  nn::Sequential model;
  const auto add_block = [&](std::int64_t filters, std::int64_t size, std::int64_t stride) {
    model.add(nn::Conv1D(filters, size, {.strides = stride, .padding = Padding::same, .use_bias = false}))
        .add(nn::BatchNorm({.momentum = 0.9}))
        .add(nn::relu)
        .add(nn::MaxPool1D(4, {.padding = Padding::same}));
  };
  add_block(32, 80, 16);
  for (const std::int64_t filters : {32, 64, 64}) add_block(filters, 3, 1);
  return model.add(nn::GlobalAveragePool()).add(nn::Dense(classes));
}

int classify(const Options& options) {
  std::ostream& report = options.json ? std::cerr : std::cout;
  const auto [files, classes] = find_files(options);
  const auto [train, test] = files.split(0.2, {.stratify = true});
  report << fmt::format("{} training and {} test files of {} classes\n", train.size(), test.size(),
                        classes.size());

  set_seed(*options.seed);
  const data::Dataset batches = clips(train.shuffle(), options);
  const nn::Sequential model = make_model(classes.size());
  const nn::Adam optimizer({.learning_rate = nn::cosine_decay(3e-3, *options.epochs * batches.size())});
  const nn::Trainer trainer(model, optimizer, nn::cross_entropy, {.metrics = {nn::accuracy}});
  const nn::History history = trainer.fit(batches, {.epochs = *options.epochs});
  const double accuracy = trainer.evaluate(clips(test, options))["accuracy"];
  report << fmt::format("Test accuracy {:.1f}%\n", 100 * accuracy);

  if (!options.save.empty()) {
    nn::save(
        model, options.save,
        {.metadata = {{"rate", std::to_string(*options.rate)}, {"frames", std::to_string(*options.frames)}},
         .vocabularies = {{"classes", classes}}});
  }
  if (options.json) {
    cli::print_json({{"test_accuracy", accuracy},
                     {"train_loss", history["loss"].back()},
                     {"classes", classes.size()},
                     {"train_samples", train.size()},
                     {"test_samples", test.size()}});
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  cli::CommandLine line("audio", "Trains a classifier on your sound files, and tests it on 20% of them.");
  line.option("--data", options.data, "PATH",
              "A folder with one subfolder for each class, or a CSV of files and labels");
  line.option("--file-column", options.file_column, "NAME",
              "The CSV column of paths, relative to the CSV's folder (default: file)");
  line.option("--label-column", options.label_column, "NAME",
              "The CSV column of class labels (default: label)");
  line.option("--rate", options.rate, 1, "The sample rate to resample to, in Hz (default: 16000)");
  line.option("--frames", options.frames, 1, "Cut or pad each clip to this many frames (default: 16000)");
  line.option("--epochs", options.epochs, 1, "Passes over the training set (default: 20)");
  line.option("--batch", options.batch, 1, "Files in a batch (default: 32)");
  line.option("--seed", options.seed, 0, "Seeds the weights and the shuffling (default: 0)");
  line.option("--save", options.save, "FILE", "Save the weights and the class names");
  line.encoding_option(options.encoding);
  line.runtime_options();
  line.flag("--json", options.json, "Print the results as one line of JSON; other output goes to stderr");
  return line.run(argc, argv, [&] { return classify(options); });
}
