// Pairs the tensors of a file with the parameters of a model, from the header alone.
#pragma once

#include <tare/ops/view.h>

#include "weights/header.h"
#include "weights/layout.h"

namespace tare::nn {

struct Source {
  std::size_t tensor = 0;  ///< The tensor's index in the header.
  Part part;
  std::optional<Slice> rows = {};  ///< Set if the tensor holds other parts too.
};

/// Returns the sources in the order of the file. A parameter with several names may have several sources.
/// Throws a single ValueError that lists every mismatch.
std::vector<Source> match(const Module& model, const std::string& path, const Header& header,
                          const LoadOptions& options);

}  // namespace tare::nn
