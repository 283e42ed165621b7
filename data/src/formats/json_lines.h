#pragma once

#include <tare/data/json_lines.h>

namespace tare::data {

/// As json_lines(), but a sample has just the keys that its line has.
Dataset json_lines_as_they_are(const Files& files, const JsonLinesOptions& options);

}  // namespace tare::data
