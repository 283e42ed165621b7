#include "hub/transfer.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

#include "basics/errors.h"

namespace tare::models {
namespace {

std::filesystem::path folder_of_libtare() {
  Dl_info self{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&folder_of_libtare), &self, reinterpret_cast<void**>(&object),
          RTLD_DL_LINKMAP);
  // When Tare is linked into the executable itself, libtare_hub.so is found through the run path instead.
  if (*object->l_name == '\0') return {};
  std::error_code ignored;
  return std::filesystem::weakly_canonical(self.dli_fname, ignored).parent_path();
}

const std::filesystem::path& transfer_path() {
  static const auto* path = new std::filesystem::path(folder_of_libtare() / "libtare_hub.so");
  return *path;
}

/// Resolves the path at start-up, because it may be relative and the program may later change directory.
[[maybe_unused]] const std::filesystem::path& transfer_path_found_early = transfer_path();

const Transfer* load_transfer() {
  void* library = dlopen(transfer_path().c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, "tare_transfer") : nullptr;
  if (entry == nullptr) {
    refuse<FileError>(
        "cannot load the library for downloads ({}); install it beside libtare.so, set HF_HUB_OFFLINE=1 to "
        "use only the cache, or name a folder",
        dlerror());
  }
  return reinterpret_cast<const Transfer* (*)()>(entry)();
}

}  // namespace

const Transfer& transfer() {
  static const Transfer* loaded = load_transfer();
  return *loaded;
}

}  // namespace tare::models
