// The same models, sizes and optimizers as in peers/, on one fixed random batch.
#pragma once

#include <tare/core/compile.h>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

struct Step {
  /// Runs one step to its end, and returns its loss.
  std::function<double()> run;
  std::function<std::vector<tare::RecordingInfo>()> recordings;
};

struct Workload {
  std::string name;
  std::int64_t batch;  ///< The size that the peers use.
  Step (*build)(std::int64_t batch);
};

const std::vector<Workload>& workloads();
