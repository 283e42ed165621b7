#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <vector>

namespace tare::simulator {

struct Arguments {
  std::size_t bytes = 0;
  std::vector<const void*> pointers = {};  ///< Those that are parameters themselves.
};

/// Checks CUDA's limits, and queues a grid in which every thread calls `thread`.
cudaError_t launch(const char* call, const cudaLaunchConfig_t& configuration, const Arguments& arguments,
                   std::function<void()> thread);

}  // namespace tare::simulator
