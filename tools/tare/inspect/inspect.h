#pragma once

#include <tare/data/csv.h>

#include "tare/inspect/report.h"

namespace tare::tool {

/// Prints what the readers see in a file, whose content decides its format. False if they refuse a part.
bool inspect(const std::string& path, const data::CsvOptions& options, bool json);

Report inspect_npy(const std::string& path);
Report inspect_npz(const std::string& path);
Report inspect_idx(const std::string& path);
Report inspect_safetensors(const std::string& path);
Report inspect_tfrecord(const std::string& path);
/// A table, JSON Lines, word vectors or plain lines.
Report inspect_text(const std::string& path, const data::CsvOptions& options);

}  // namespace tare::tool
