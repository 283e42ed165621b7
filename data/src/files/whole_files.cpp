#include <tare/data/files.h>

#include "files/files.h"

namespace tare::data {

std::string read_file(const std::string& path) { return tare::read_file(path); }

void write_file(const std::string& path, std::string_view content) {
  if (const auto folder = std::filesystem::path(path).parent_path(); !folder.empty()) make_folder(folder);
  replace_file(path, content);
}

}  // namespace tare::data
