#pragma once

#include <tare/data/json_lines.h>

namespace tare::data {

/// Works like json_lines(), except that a missing key is not an error: the sample just lacks that field.
Dataset json_lines_as_they_are(const Files& files, const JsonLinesOptions& options);

}  // namespace tare::data
