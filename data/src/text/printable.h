#pragma once

#include <string>
#include <string_view>

namespace tare::data {

/// Returns text from a file in a form that is safe to print, cut to about `most` bytes. Control characters,
/// bidirectional controls and invalid UTF-8 bytes are escaped as \xNN.
std::string printable(std::string_view raw, std::size_t most = 200);

}  // namespace tare::data
