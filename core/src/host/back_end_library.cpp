#include "host/back_end_library.h"

#include <dlfcn.h>

#include <link.h>
#include <unistd.h>
#include <filesystem>

namespace tare {
namespace {

std::filesystem::path own_folder() {
  Dl_info self{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_folder), &self, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  // If Tare is linked into the program itself, the back ends are found through the program's run path.
  if (*object->l_name == '\0') return {};
  std::error_code ignored;
  return std::filesystem::weakly_canonical(self.dli_fname, ignored).parent_path();
}

const std::filesystem::path& folder() {
  static const auto* path = new std::filesystem::path(own_folder());
  return *path;
}

/// Resolve the folder at load time: the path may be relative, and the program may later change directory.
[[maybe_unused]] const std::filesystem::path& found_early = folder();

}  // namespace

std::string beside_this_library(std::string_view file) { return folder() / file; }

bool is_missing(const std::string& path) {
  return path.find('/') != std::string::npos && access(path.c_str(), F_OK) != 0;
}

}  // namespace tare
