#pragma once

#include <string>
#include <string_view>

namespace tare {

/// The path of a back end, which is installed in the same folder as libtare.
std::string beside_this_library(std::string_view file);

}  // namespace tare
