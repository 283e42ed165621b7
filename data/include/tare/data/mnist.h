// The IDX file format, and data sets laid out as MNIST is, such as Fashion-MNIST.
//
//   auto mnist = data::mnist("datasets/mnist");
//   auto train = mnist.train.shuffle().batch(128);
#pragma once

#include <tare/data/dataset.h>

#include <string>

namespace tare::data {

/// Reads a whole IDX file, gzipped or not, to the host. Signed 8- and 16-bit integers become int32.
TARE_API Tensor read_idx(const std::string& path);

/// Reads the four standard files in `folder`. Inputs are float32 [height, width, 1] from 0 to 1, and targets
/// int64. Images stay bytes until a batch needs them.
TARE_API Splits mnist(const std::string& folder);

}  // namespace tare::data
