#pragma once

#include <string>

struct DataFolder {
  std::string path;
  std::string description;  ///< One line that tells the user which data this is.
};

/// `given` unless it is empty; else the digits in $TARE_DATASETS/mnist, or datasets/mnist; else Debian's
/// Fashion-MNIST.
DataFolder find_data(const std::string& given);
/// Into `given`, or the folder that find_data() looks in. Nothing else touches the network.
void download_digits(const std::string& given);
