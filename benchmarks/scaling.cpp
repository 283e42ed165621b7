// Times one batch on one replica and on several, in alternating rounds. On the CPU each replica has one core.
#include <fmt/core.h>
#include <tare/core/runtime.h>
#include <tare/distributed/mirrored.h>

#include "cli/command_line.h"
#include "cli/json_line.h"
#include "median.h"
#include "timing.h"

using namespace tare;

namespace {

struct Options {
  std::vector<std::string> names;
  std::optional<std::int64_t> replicas, batch, rounds, seconds;
  bool json = false;
};

double step_time(const Workload& workload, std::int64_t batch, int replicas, std::chrono::seconds window) {
  set_seed(0);
  if (default_device().is_cpu()) set_thread_count(replicas);
  // With one replica too the batch comes from the host, as it must with several.
  const Step step =
      workload.build({batch, distributed::MirroredStrategy({.replicas = replicas}), Device::cpu()});
  warm_up(step);
  return median(time_steps(step, window));
}

void measure(const Workload& workload, int replicas, const Options& options) {
  const std::int64_t batch = options.batch.value_or(workload.batch);
  const std::chrono::seconds window(options.seconds.value_or(2));
  std::vector<double> alone, together, speedups;
  for (std::int64_t round = 0; round < options.rounds.value_or(5); ++round) {
    alone.push_back(step_time(workload, batch, 1, window));
    together.push_back(step_time(workload, batch, replicas, window));
    speedups.push_back(alone.back() / together.back());
  }
  const auto [least, most] = std::ranges::minmax(speedups);
  if (options.json) {
    cli::print_json({{"name", workload.name},
                     {"batch", batch},
                     {"replicas", replicas},
                     {"one_replica_ms", median(alone)},
                     {"median_ms", median(together)},
                     {"speedup", median(speedups)},
                     {"device_name", device_info(default_device()).name}});
  } else {
    fmt::print("{:<12} {:9.3f} ms with 1 replica, {:9.3f} with {}: {:.2f}x ({:.2f} to {:.2f}), on {}\n",
               workload.name, median(alone), median(together), replicas, median(speedups), least, most,
               device_info(default_device()).name);
  }
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  cli::CommandLine line("scaling", "Times a training step on one replica and on several.");
  line.positional("workloads", options.names, training_names(), "Default: mnist-cnn");
  line.option("--replicas", options.replicas, 1, "Default: every GPU, or on the CPU one for each thread");
  line.option("--batch", options.batch, 1,
              "Samples in a step, on all replicas together (default: the workload's own)");
  line.option("--rounds", options.rounds, 1, "Default: 5");
  line.option("--seconds", options.seconds, 0, "Time spent measuring each side in a round (default: 2)");
  line.runtime_options();
  line.flag("--json", options.json, "Print one line of JSON for each workload");
  return line.run(argc, argv, [&] {
    const int all = default_device().is_cpu() ? thread_count() : distributed::MirroredStrategy().replicas();
    const int replicas = cli::as_int(options.replicas.value_or(all));
    if (options.names.empty()) options.names = {"mnist-cnn"};
    for (const std::string& name : options.names)
      measure(*std::ranges::find(workloads(), name, &Workload::name), replicas, options);
    return 0;
  });
}
