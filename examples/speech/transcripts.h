// Reads a CSV file that lists sound files and their transcripts.
#pragma once

#include <optional>
#include <string>
#include <vector>

struct Utterance {
  std::string path;
  std::vector<std::string> characters;  ///< In lower case, with one space between words.
  /// If the CSV has no speaker column, each file counts as its own speaker.
  std::string speaker;
};

using Utterances = std::vector<Utterance>;

/// Column names, and the file's encoding. An empty column name is detected from a list of common names.
struct Columns {
  std::string file, transcript, speaker, encoding;
};

/// Reads the CSV file at `path`. The paths in it are relative to its folder.
Utterances read_transcripts(const std::string& path, const Columns& columns);

/// Removes the utterances of a fifth of the speakers from `all`, and returns them.
Utterances hold_out_speakers(Utterances& all);
