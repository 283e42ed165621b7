#pragma once

#include <string>
#include <string_view>

namespace tare {

/// The path of a back end, which is installed in the same folder as libtare.
std::string beside_this_library(std::string_view file);

/// False for a bare name, which only dlopen() can look for.
bool is_missing(const std::string& path);

}  // namespace tare
