// Reads the IDX file format, and data sets with MNIST's layout, such as Fashion-MNIST.
//
//   auto mnist = data::mnist("datasets/mnist");
//   auto train = mnist.train.shuffle().batch(128);
#pragma once

#include <tare/data/dataset.h>

#include <string>

namespace tare::data {

/// Reads a whole IDX file, plain or gzipped, into a host tensor. Signed 8- and 16-bit integers become int32.
TARE_API Tensor read_idx(const std::string& path);

/// Reads the four standard MNIST files in `folder`, and returns two indexed data sets. The inputs are float32
/// `[height, width, 1]` from 0 to 1, and the targets are int64. To save memory, the images are kept as bytes
/// and converted as they are read.
TARE_API Splits mnist(const std::string& folder);

}  // namespace tare::data
