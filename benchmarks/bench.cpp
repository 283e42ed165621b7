// Times training steps by the method of peers/harness.py: four to warm up, then the median of at least seven.
#include <fmt/core.h>
#include <tare/core/memory.h>
#include <tare/core/runtime.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "cli/command_line.h"
#include "cli/json_line.h"
#include "workloads.h"

using namespace tare;

namespace {

struct Options {
  std::vector<std::string> names;
  std::optional<std::int64_t> batch, seconds;
  bool list = false;
  bool peers = false;
  bool json = false;
  bool dump = false;
};

/// Sorted, in milliseconds.
std::vector<double> time_steps(const Step& step, std::chrono::seconds window) {
  using Clock = std::chrono::steady_clock;
  constexpr std::size_t least_steps = 7;
  std::vector<double> times;
  for (const auto end = Clock::now() + window; times.size() < least_steps || Clock::now() < end;) {
    const auto start = Clock::now();
    if (!std::isfinite(step.run())) throw ValueError("the result is not finite");
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times;
}

void measure(const Workload& workload, const Options& options) {
  constexpr int warm_up = 4;
  set_seed(0);
  const std::int64_t batch = options.batch.value_or(workload.batch);
  const Step step = workload.build(batch);
  for (int i = 0; i < warm_up; ++i) step.run();
  memory::reset_peak();
  const std::vector<double> times = time_steps(step, std::chrono::seconds(options.seconds.value_or(2)));
  const double median = times[times.size() / 2];
  const double p10 = times[times.size() / 10];
  const double p90 = times[times.size() * 9 / 10];
  const Bytes peak = memory::stats().peak;
  const std::vector<RecordingInfo> recordings = step.recordings();
  const RecordingInfo recording = recordings.empty() ? RecordingInfo() : recordings[0];
  const auto count = [](Bytes bytes) { return static_cast<std::int64_t>(bytes.count()); };
  if (options.dump) fmt::print(stderr, "{}", recording.text);

  if (options.json) {
    cli::print_json({{"name", workload.name},
                     {"median_ms", median},
                     {"p10_ms", p10},
                     {"p90_ms", p90},
                     {"peak_bytes", count(peak)},
                     {"predicted_bytes", count(recording.predicted_bytes)},
                     {"arena_bytes", count(recording.arena_bytes)},
                     {"least_arena_bytes", count(recording.least_arena_bytes)},
                     {"ops", static_cast<std::int64_t>(recording.ops)},
                     {"kernels", static_cast<std::int64_t>(recording.kernels)},
                     {"batch", batch},
                     {"device", to_string(default_device())},
                     {"device_name", device_info(default_device()).name},
                     {"threads", thread_count()}});
  } else {
    fmt::print("{:<12} {:9.3f} ms a step (middle 80%: {:.3f} to {:.3f}), peak {}, on {}\n", workload.name,
               median, p10, p90, to_string(peak), device_info(default_device()).name);
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> known;
  for (const Workload& workload : workloads()) known.push_back(workload.name);

  Options options;
  cli::CommandLine line("bench", "Times training steps.");
  line.positional("workloads", options.names, known, "Default: all");
  line.option("--batch", options.batch, 1, "Samples in a step (default: the workload's own)");
  line.option("--seconds", options.seconds, 0, "Time spent measuring each workload (default: 2)");
  line.runtime_options();
  line.flag("--list", options.list, "Print the names of the workloads");
  line.flag("--peers", options.peers,
            "Alternate with PyTorch, JAX and Keras, which ./run installs; add --help for its options");
  line.flag("--dump", options.dump, "Print the kernels of each step on standard error");
  line.flag("--json", options.json, "Print one line of JSON for each workload");
  return line.run(argc, argv, [&] {
    if (options.peers) throw ValueError("--peers needs Python: use ./run bench --peers");
    for (const Workload& workload : workloads()) {
      if (options.list) {
        fmt::print("{}\n", workload.name);
      } else if (options.names.empty() || std::ranges::count(options.names, workload.name) > 0) {
        measure(workload, options);
        memory::release_cache();
      }
    }
    return 0;
  });
}
