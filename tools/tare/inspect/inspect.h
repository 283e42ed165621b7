#pragma once

#include <tare/data/csv.h>

#include "tare/inspect/report.h"

namespace tare::tool {

/// Runs `tare inspect`, which detects a file's format from its content and prints a summary. Returns false if
/// part of the file could not be read.
bool inspect(const std::string& path, const data::CsvOptions& options, bool json);

Report inspect_npy(const std::string& path);
Report inspect_npz(const std::string& path);
Report inspect_idx(const std::string& path);
Report inspect_safetensors(const std::string& path);
Report inspect_tfrecord(const std::string& path);
/// Inspects a text file as a table, JSON Lines, word vectors or plain lines.
Report inspect_text(const std::string& path, const data::CsvOptions& options);

}  // namespace tare::tool
