#pragma once

#include <functional>
#include <span>
#include <string>

#include <tare/data/text.h>

namespace tare::data {

/// Calls `visit` for each line of a word-vector file, including repeated words. Only one line is in memory at
/// a time.
void for_each_vector(const std::string& path, const VectorFileOptions& options,
                     const std::function<void(std::string_view word, std::span<const float> vector)>& visit);

}  // namespace tare::data
