#pragma once

#include <string>
#include <string_view>

namespace tare::nn {

/// Call this for a file that is not safetensors. If its first bytes or its name reveal the format, this
/// throws a FileError that says how to convert it.
void refuse_other_formats(const std::string& path, std::string_view start);

}  // namespace tare::nn
