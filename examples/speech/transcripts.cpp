#include "transcripts.h"

#include <fmt/format.h>
#include <tare/tare.h>

#include <filesystem>
#include <ranges>
#include <set>

#include "../characters.h"

namespace {

using namespace tare;
using Words = std::vector<std::string>;

Words lower_words(const std::string& text) { return data::split_words(text, {.lowercase = true}); }

/// The file's format, and the column index of each part of an utterance.
struct Header {
  data::CsvOptions format;
  std::size_t width, file, transcript;
  std::optional<std::size_t> speaker;
};

/// Returns the index of the column named `given` or, if `given` is empty, of the first `usual` name that is
/// present.
std::optional<std::size_t> column_among(const Words& names, const std::string& given, const Words& usual) {
  for (const std::string& name : given.empty() ? usual : Words{given}) {
    const auto found = std::ranges::find(names, lower_words(name), lower_words);
    if (found != names.end()) return found - names.begin();
  }
  return std::nullopt;
}

/// Finds the header: the first line that, split at some separator, names both a file and a transcript column.
Header find_header(const std::string& path, const Columns& columns) {
  for (std::int64_t number = 1;
       const data::Sample& sample : data::text_lines(path, {columns.encoding}).take(20)) {
    std::string line = data::to_text(sample.inputs);
    const bool is_quoted = std::erase(line, '"') > 0;
    for (const char separator : {',', ';', '\t', '|'}) {
      Words names;
      for (const auto name : std::views::split(line, separator)) names.emplace_back(name.begin(), name.end());
      const auto file = column_among(
          names, columns.file, {"file", "path", "audio", "wav", "filename", "file_name", "wav_filename"});
      const auto transcript =
          column_among(names, columns.transcript, {"transcript", "transcription", "text", "sentence"});
      const auto speaker =
          column_among(names, columns.speaker, {"speaker", "speaker_id", "client_id", "voice"});
      // Files separated by tabs or bars, such as Common Voice's, do not escape quotation marks in a sentence.
      const bool quotes = is_quoted || separator == ',' || separator == ';';
      if (file && transcript && (speaker || columns.speaker.empty()))
        return {
            {.skip_lines = number, .separator = separator, .quotes = quotes, .encoding = columns.encoding},
            names.size(),
            *file,
            *transcript,
            speaker};
    }
    ++number;
  }
  throw FileError(path +
                  ": found no header such as 'file,transcript'; add one, or name its columns with "
                  "--file-column, --transcript-column and --speaker-column");
}

Words characters_of(const std::string& text) {
  std::string line;
  for (const std::string& word : lower_words(text)) line += (line.empty() ? "" : " ") + word;
  return split_characters(line);
}

}  // namespace

Utterances read_transcripts(const std::string& path, const Columns& columns) {
  const Header header = find_header(path, columns);
  Utterances all;
  for (auto& [fields, line] : data::read_rows(path, header.format)) {
    if (fields.empty()) continue;
    if (fields.size() > header.width)
      throw FileError(fmt::format(
          "{}, line {}: got {} fields, expected {}; put a transcript that holds the separator in quotes",
          path, line, fields.size(), header.width));
    fields.resize(header.width);
    all.push_back({std::filesystem::path(path).parent_path() / fields[header.file],
                   characters_of(fields[header.transcript]),
                   header.speaker ? fmt::format("{}", fmt::join(lower_words(fields[*header.speaker]), " "))
                                  : fields[header.file]});
  }
  if (all.empty()) throw FileError(path + ": the file has no rows below its header");
  return all;
}

Utterances hold_out_speakers(Utterances& all) {
  std::set<std::string> speakers, held_out;
  for (const Utterance& each : all) speakers.insert(each.speaker);
  if (speakers.size() < 2) {  // With only one speaker, split by file instead.
    speakers.clear();
    for (Utterance& each : all) speakers.insert(each.speaker = each.path);
  }
  if (speakers.size() < 2) throw ValueError("a test needs at least two sound files");
  for (std::size_t i = 0; const std::string& speaker : speakers) {
    if (i++ % 5 == 1) held_out.insert(speaker);
  }
  const auto test = std::ranges::stable_partition(
      all, [&](const Utterance& each) { return !held_out.contains(each.speaker); });
  Utterances removed(test.begin(), test.end());
  all.erase(test.begin(), test.end());
  return removed;
}
