#pragma once

#include <functional>
#include <span>
#include <string>

#include <tare/data/text.h>

namespace tare::data {

/// Each line of a file that read_embeddings() takes, repeated words too. It holds only one at a time.
void for_each_vector(const std::string& path, const VectorFileOptions& options,
                     const std::function<void(std::string_view word, std::span<const float> vector)>& visit);

}  // namespace tare::data
