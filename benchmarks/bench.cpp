// Times training steps.
#include <fmt/core.h>
#include <sys/resource.h>
#include <tare/core/memory.h>
#include <tare/core/profiler.h>
#include <tare/core/runtime.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>

#include "cli/command_line.h"
#include "cli/json_line.h"
#include "timing.h"

using namespace tare;

namespace {

struct Options {
  std::vector<std::string> names;
  std::optional<std::int64_t> batch, width, seconds;
  PrecisionPolicy precision = PrecisionPolicy::automatic;
  bool large = false;
  bool profile = false;
  bool first_step = false;
  bool list = false;
  bool peers = false;
  bool json = false;
  bool dump = false;
  bool plan = false;
  std::string chart;
};

Setting setting_of(const Workload& workload, const Options& options) {
  return {.batch = options.batch.value_or(workload.batch),
          .precision = options.precision,
          .width = options.width.value_or(100)};
}

std::int64_t peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

void print_profile(const Step& step) {
  constexpr int steps = 10;
  Profiler profiler;
  for (int i = 0; i < steps; ++i) step.run();
  fmt::print(stderr, "{} steps:\n{}", steps, to_string(profiler.stop()));
}

void measure(const Workload& workload, const Options& options) {
  set_seed(0);
  const Setting setting = setting_of(workload, options);
  const Step step = workload.build(setting);
  if (options.first_step) {
    fmt::print("{:<12} first loss {:.4f}\n", workload.name, step.run());
    std::fflush(stdout);  // The time of this line leaves out that of the exit.
    return;
  }
  const std::optional<nn::Plan> plan = step.plan ? std::optional(step.plan({})) : std::nullopt;
  if (plan && options.plan) fmt::print(stderr, "{}", to_string(*plan));
  if (plan && !options.chart.empty() && !(std::ofstream(options.chart) << plan->svg() << std::flush))
    throw FileError("cannot write " + options.chart);
  warm_up(step);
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
                     {"predicted_bytes", count(plan ? plan->predicted_bytes : recording.predicted_bytes)},
                     {"arena_bytes", count(recording.arena_bytes)},
                     {"least_arena_bytes", count(recording.least_arena_bytes)},
                     {"ops", static_cast<std::int64_t>(recording.ops)},
                     {"kernels", static_cast<std::int64_t>(recording.kernels)},
                     {"batch", setting.batch},
                     {"flops", plan ? plan->devices[0].training.flops
                                    : static_cast<double>(recording.ops * setting.batch)},
                     {"peak_rss_bytes", peak_resident_bytes()},
                     {"device", to_string(default_device())},
                     {"device_name", device_info(default_device()).name},
                     {"threads", thread_count()}});
  } else {
    fmt::print("{:<12} {:9.3f} ms a step (middle 80%: {:.3f} to {:.3f}), peak {}, on {}\n", workload.name,
               median, p10, p90, to_string(peak), device_info(default_device()).name);
  }
  std::fflush(stdout);
  if (options.profile) print_profile(step);
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<Workload> usual = workloads();
  usual.insert(usual.end(), medium_workloads().begin(), medium_workloads().end());
  std::vector<Workload> all = usual;
  all.insert(all.end(), large_workloads().begin(), large_workloads().end());
  std::vector<std::string> known;
  known.reserve(all.size());
  for (const Workload& workload : all) known.push_back(workload.name);

  Options options;
  cli::CommandLine line("bench", "Times training steps.");
  line.positional("workloads", options.names, known, "Default: all but the last three");
  line.flag("--large", options.large, "Take those three as well, which are meant for a GPU");
  line.option("--batch", options.batch, 1, "Samples in a step (default: the workload's own)");
  line.option("--seconds", options.seconds, 0, "Time spent measuring each workload (default: 2)");
  line.option("--width", options.width, 1, "Of the hidden layers, in percent (default: 100)");
  line.precision_option(options.precision);
  line.runtime_options();
  line.flag("--first-step", options.first_step, "Take one step and no more, to time the start from outside");
  line.flag("--list", options.list, "Print the names of the workloads");
  line.flag("--peers", options.peers,
            "Alternate with PyTorch, JAX and Keras, which ./run installs; add --help for its options");
  line.flag("--dump", options.dump, "Print the kernels of each step on standard error");
  line.flag("--profile", options.profile, "Print the time of each op on standard error");
  line.flag("--plan", options.plan, "Print the memory plan of each step on standard error");
  line.option("--chart", options.chart, "FILE", "Draw the last workload's plan as an SVG file");
  line.flag("--json", options.json, "Print one line of JSON for each workload");
  return line.run(argc, argv, [&] {
    if (options.peers) throw ValueError("--peers needs Python: use ./run bench --peers");
    for (const Workload& workload : options.large || !options.names.empty() ? all : usual) {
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
