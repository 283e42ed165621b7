// The commands that treat each line of a file as one text: tokenize, embed and classify.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <tare/data/npy.h>
#include <tare/data/text.h>
#include <tare/models/encoder.h>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "cli/json_line.h"
#include "files/files.h"
#include "tare/models/commands.h"

namespace tare::tool {
namespace {

constexpr const char* lines_help = "a text on each line";

std::vector<std::string> read_lines(const std::string& path, const data::TextOptions& options) {
  std::vector<std::string> lines;
  for (const data::Sample& line : data::text_lines(path, options))
    lines.push_back(data::to_text(line.inputs));
  return lines;
}

void add_length_option(ModelCommand& command, std::optional<std::int64_t>& length) {
  command.option("--length", length, 1, "Truncate each line to this many tokens");
}

}  // namespace

int tokenize(int argc, char** argv) {
  ModelCommand command(
      "tokenize", "Encodes each line as the model's tokenizer does, special tokens included.", lines_help);
  data::TextOptions reading;
  models::EncodeOptions encoding;
  command.encoding_option(reading.encoding);
  add_length_option(command, encoding.max_length);
  return command.run(argc, argv, [&] {
    const data::Dataset lines = data::text_lines(command.file(), reading);
    const models::Tokenizer tokenizer(command.model());
    for (const data::Sample& line : lines) {
      const models::Ids ids = tokenizer.encode(data::to_text(line.inputs), encoding);
      if (command.json) {
        // print_json() would take several times as long as the tokenizer itself.
        fmt::print("{{\"ids\":[{}],\"decoded\":{}}}\n", fmt::join(ids, ","),
                   nlohmann::json(tokenizer.decode(ids)).dump(-1, ' ', true));
      } else {
        fmt::print("{}\n", fmt::join(ids, " "));
      }
    }
    if (std::fflush(stdout) != 0) fail<FileError>("the output could not be written");
    return 0;
  });
}

int embed(int argc, char** argv) {
  ModelCommand command(
      "embed", "Saves an encoder's last hidden states, averaged over each line's tokens and not normalised.",
      lines_help);
  data::TextOptions reading;
  models::TextBatchOptions batching;
  std::string output;
  command.option("--output", output, "OUT.npy",
                 "Where to save the float32 array, with one row for each line");
  command.encoding_option(reading.encoding);
  add_length_option(command, batching.max_length);
  return command.run(argc, argv, [&] {
    if (output.empty()) fail<ValueError>("give --output OUT.npy");
    const ReplacementFile never_committed(output);  // Fails now if the output cannot be written.
    const std::vector<std::string> lines = read_lines(command.file(), reading);
    const auto [model, tokenizer] = models::encoder(command.model());
    const Tensor rows = models::embed(model, tokenizer, lines, batching);
    data::write_npy(output, rows);
    if (command.json) {
      cli::print_json({{"rows", rows.shape()[0]}, {"features", rows.shape()[1]}});
    } else {
      fmt::print("Saved {} rows of {} features in {}\n", rows.shape()[0], rows.shape()[1], output);
    }
    return 0;
  });
}

int classify(int argc, char** argv) {
  ModelCommand command("classify", "Prints the likeliest label of each line, and its probability.",
                       lines_help);
  data::TextOptions reading;
  models::TextBatchOptions batching;
  command.encoding_option(reading.encoding);
  add_length_option(command, batching.max_length);
  return command.run(argc, argv, [&] {
    const std::vector<std::string> lines = read_lines(command.file(), reading);
    const auto [model, tokenizer] = models::classifier(command.model());
    const Tensor probabilities = model.probabilities(models::classify(model, tokenizer, lines, batching));
    for (std::int64_t i = 0; i < std::ssize(lines); ++i) {
      const std::vector<double> row = probabilities[i].to_vector<double>();
      const auto best = std::ranges::max_element(row);
      const std::string& label = model.labels()[best - row.begin()];
      if (command.json) {
        cli::print_json({{"label", label}, {"probability", *best}});
      } else {
        fmt::print("{}\t{:.3f}\n", label, *best);
      }
    }
    return 0;
  });
}

}  // namespace tare::tool
