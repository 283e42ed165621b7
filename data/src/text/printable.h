#pragma once

#include <string>
#include <string_view>

namespace tare::data {

/// Text from a file, made fit for a terminal and cut to about `most` bytes. Control characters, those that
/// reorder text, and bytes that are not UTF-8 become \xNN.
std::string printable(std::string_view raw, std::size_t most = 200);

}  // namespace tare::data
