// Locates the shared libraries of the back ends, which are loaded on demand.
#pragma once

#include <string>
#include <string_view>

namespace tare {

/// Returns the path of a back end's library, which is installed in the same folder as libtare.
std::string beside_this_library(std::string_view file);

/// Returns whether the file is known not to exist. Returns false for a bare file name, which only dlopen()
/// can search for.
bool is_missing(const std::string& path);

}  // namespace tare
