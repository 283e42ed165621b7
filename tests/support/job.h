// For tests that run both by themselves and under mpirun, where tests/programs/test_job.py starts them.
#pragma once

#include <cstdlib>

#include "support/files.h"
#include "support/replicas.h"

namespace tare::test {

inline bool is_job() { return std::getenv("TARE_JOB_FOLDER") != nullptr; }

inline nn::Strategy all_ranks() {
  return distributed::MultiWorkerMirroredStrategy({.timeout = std::chrono::minutes(2)});
}

/// All ranks of a job, or else each of these counts of threads.
inline std::vector<nn::Strategy> strategies(const std::vector<int>& threads = {1, 2, 3}) {
  if (is_job()) return {all_ranks()};
  std::vector<nn::Strategy> all;
  for (const int count : replica_counts(threads)) all.push_back(mirrored(count));
  return all;
}

/// A new path that is the same on all ranks.
inline std::string common_path(const std::string& name) {
  static const Folder own;
  static int made = 0;
  return (is_job() ? std::getenv("TARE_JOB_FOLDER") : own.path()) + "/" + std::to_string(++made) + "-" + name;
}

}  // namespace tare::test
