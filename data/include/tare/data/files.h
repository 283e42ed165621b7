// Whole files, as bytes. A failure is a FileError that names the file.
//
//   data::write_file("run/notes.txt", data::read_file("template.txt") + "Trained on Monday.\n");
#pragma once

#include <tare/core/visibility.h>

#include <string>
#include <string_view>

namespace tare::data {

TARE_API std::string read_file(const std::string& path);
/// Replaces the file at once or not at all, and makes the folders above it.
TARE_API void write_file(const std::string& path, std::string_view content);

}  // namespace tare::data
