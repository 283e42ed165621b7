#include "runtime/back_end_library.h"

#include <dlfcn.h>

#include <filesystem>

namespace tare {
namespace {

std::filesystem::path own_folder() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&own_folder), &self);
  std::error_code ignored;
  return std::filesystem::weakly_canonical(self.dli_fname, ignored).parent_path();
}

const std::filesystem::path& folder() {
  static const auto* path = new std::filesystem::path(own_folder());
  return *path;
}

/// At loading, since the path may be relative to a working directory that the program then leaves.
[[maybe_unused]] const std::filesystem::path& found_early = folder();

}  // namespace

std::string beside_this_library(std::string_view file) { return folder() / file; }

}  // namespace tare
