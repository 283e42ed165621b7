// Prints cuDNN's description of the first GPU, which can take the place of tests/cuda/h100.json.
#include <cuda_runtime_api.h>

#include <iostream>

#include "libraries/cudnn_descriptor.h"

int main() {
  constexpr int skipped = 77;
  int gpus = 0;
  if (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) {
    std::cout << "No GPU\n";
    return skipped;
  }
  try {
    tare::cuda::Descriptor card(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
    card.set(CUDNN_ATTR_DEVICEPROP_DEVICE_ID, CUDNN_TYPE_INT32, std::int32_t{0}).finalize();
    std::string json(1 << 16, '\0');
    card.read(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, json.size(), json.data());
    std::cout << json.c_str() << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "probe_card: " << error.what() << '\n';
    return 1;
  }
}
