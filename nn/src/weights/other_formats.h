#pragma once

#include <string>
#include <string_view>

namespace tare::nn {

/// For a file that is not safetensors. If its first bytes or its name show what it is, a FileError says so,
/// and how to get its weights.
void refuse_other_formats(const std::string& path, std::string_view start);

}  // namespace tare::nn
