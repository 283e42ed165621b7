// Prints how much GPU work a steady-state step of each workload queues. TARE_CUDA_BACKEND must name the
// simulated back end.
#include <fmt/core.h>
#include <tare/tare.h>

#include "simulator/control.h"
#include "workloads.h"

using namespace tare;

namespace {

void count(const Workload& workload, PrecisionPolicy precision) {
  const Step step = workload.build({.batch = workload.batch, .precision = precision});
  for (int i = 0; i < 3; ++i) step.run();
  const std::int64_t graphs = simulator::calls("cudaGraphLaunch"), waits = simulator::synchronizations();
  simulator::start_trace();
  step.run();
  const auto launches =
      std::ranges::count(simulator::stop_trace(), simulator::Traced::Kind::work, &simulator::Traced::kind);
  fmt::print("{:<13} {:<15} {:5} launches, {:2} graphs, {:2} waits", workload.name, to_string(precision),
             launches, simulator::calls("cudaGraphLaunch") - graphs, simulator::synchronizations() - waits);
  Profiler profiler;
  step.run();
  Bytes moved;
  for (const Profile::Row& row : profiler.stop().rows) moved = moved + row.bytes;
  fmt::print(", {} moved, arena {}\n", to_string(moved), to_string(step.recordings().at(0).arena_bytes));
}

}  // namespace

int main() {
  simulator::settings().compute = false;
  set_default_device(Device::cuda());
  for (const auto* list : {&workloads(), &medium_workloads(), &large_workloads()}) {
    for (const Workload& workload : *list) {
      count(workload, PrecisionPolicy::automatic);
      if (workload.trains) count(workload, PrecisionPolicy::mixed_bfloat16);
    }
  }
}
