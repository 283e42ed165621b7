#pragma once

#include <filesystem>

#include "basics/errors.h"

namespace tare::models {

/// Returns the path of a file that is about to be written, after removing any symbolic link at that path.
/// Writing through the link could change a file in the hub's cache or in another model.
inline std::string own_file(const std::filesystem::path& folder, const std::string& name) {
  const std::filesystem::path path = folder / name;
  std::error_code error;
  if (std::filesystem::is_symlink(path, error) && !std::filesystem::remove(path, error))
    refuse<FileError>("{}: cannot replace this link: {}", path.string(), error.message());
  return path;
}

}  // namespace tare::models
