// Reads and writes whole files as bytes. A failure throws a FileError that names the file.
//
//   data::write_file("run/notes.txt", data::read_file("template.txt") + "Trained on Monday.\n");
#pragma once

#include <tare/core/visibility.h>

#include <string>
#include <string_view>

namespace tare::data {

/// Returns the contents of a file.
TARE_API std::string read_file(const std::string& path);
/// Writes a file, and creates its parent folders if needed. An existing file is replaced atomically.
TARE_API void write_file(const std::string& path, std::string_view content);

}  // namespace tare::data
