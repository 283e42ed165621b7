#pragma once

#include <string>

struct DataFolder {
  std::string path;
  std::string description;  ///< One line that tells the user which data this is.
};

/// `given` unless it is empty; else the digits in $TARE_DATASETS/mnist, or datasets/mnist; else Debian's
/// Fashion-MNIST. Only `download` touches the network.
DataFolder find_data(const std::string& given, bool download);
