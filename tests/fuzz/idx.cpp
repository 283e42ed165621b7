#include <tare/data/mnist.h>

#include "fuzz/fuzz.h"

void tare::test::fuzz(const std::string& path, std::span<const std::byte> /*bytes*/) {
  data::read_idx(path).to_vector<double>();
}
