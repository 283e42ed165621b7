// What fitting a step into less memory costs, and what it changes.
#include <fmt/core.h>
#include <tare/tare.h>

#include "cli/command_line.h"
#include "cli/json_line.h"
#include "median.h"
#include "timing.h"

using namespace tare;

namespace {

struct Options {
  std::vector<std::string> names;
  std::optional<std::int64_t> batch, percent, rounds, seconds;
  std::string budget;
  bool json = false;
};

Step built(const Workload& workload, const Options& options, const nn::MemoryOptions& memory) {
  set_seed(0);
  return workload.build(
      {.batch = options.batch.value_or(workload.batch), .batch_on = Device::cpu(), .memory = memory});
}

/// All that it takes besides its weights, its optimizer's state and its batch.
Bytes arena_of(const nn::Plan& plan) {
  const nn::StepPlan& step = plan.devices[0].training;
  using enum memory::Kind;
  return step.bytes(activation) + step.bytes(gradient) + step.bytes(workspace) + step.bytes(arena);
}

/// The largest difference between two weights.
double difference(const nn::Module& a, const nn::Module& b) {
  const NoGrad no_grad;
  const std::vector<nn::NamedParameter> first = a.parameters(), second = b.parameters();
  double largest = 0;
  for (std::size_t i = 0; i < first.size(); ++i)
    largest =
        std::max(largest, max(abs(first[i].parameter.value() - second[i].parameter.value())).item<double>());
  return largest;
}

void measure(const Workload& workload, const Options& options) {
  const Step plain = built(workload, options, {});
  const nn::Plan whole = plain.plan({});
  const Bytes saved(arena_of(whole).count() / 100 * (100 - options.percent.value_or(60)));
  const memory::Limit given =
      options.budget.empty() ? whole.predicted_bytes - saved : memory::parse_limit(options.budget);
  if (!std::holds_alternative<Bytes>(given)) throw ValueError("--budget must be a size, such as 32MiB");
  // The batch is made outside the trainer, but counts here.
  const Bytes batch =
      default_device().is_cpu() ? whole.devices[0].training.bytes(memory::Kind::input) : Bytes();
  const Step fitted = built(workload, options, {.budget = std::get<Bytes>(given) - batch});
  const nn::Plan less = fitted.plan({});

  plain.run();
  fitted.run();
  const double apart = difference(**plain.model, **fitted.model);
  std::vector<double> ratios;
  for (std::int64_t round = 0; round < options.rounds.value_or(5); ++round) {
    const auto median_of = [&](const Step& step) {
      const std::vector<double> times = time_steps(step, std::chrono::seconds(options.seconds.value_or(2)));
      return median(times);
    };
    const double before = median_of(plain);
    ratios.push_back(median_of(fitted) / before);
  }
  std::ranges::sort(ratios);
  const double ratio = median(ratios);
  const std::string done = to_string(less.devices[0].training.fitting);
  if (options.json) {
    cli::print_json({{"name", workload.name},
                     {"plain_bytes", static_cast<std::int64_t>(whole.predicted_bytes.count())},
                     {"fitted_bytes", static_cast<std::int64_t>(less.predicted_bytes.count())},
                     {"fitting", done},
                     {"time_ratio", ratio},
                     {"weight_difference", apart}});
  } else {
    fmt::print(
        "{}: {} instead of {}, of which {} instead of {} in the arena, with {}\n"
        "  {:.2f}x the time ({:.2f} to {:.2f}); after one step, weights differ by {:.1e} at most\n",
        workload.name, to_string(less.predicted_bytes), to_string(whole.predicted_bytes),
        to_string(arena_of(less)), to_string(arena_of(whole)), done.empty() ? "no change" : done, ratio,
        ratios.front(), ratios.back(), apart);
  }
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  cli::CommandLine line("fitting", "Times a training step as it is and fitted into less memory, in turn.");
  line.positional("workloads", options.names, training_names(), "Default: resnet18");
  line.option("--batch", options.batch, 1, "Samples in a step (default: the workload's own)");
  line.option("--percent", options.percent, 1, "What is left of the arena (default: 60)");
  line.option("--budget", options.budget, "SIZE", "For the whole step, instead");
  line.option("--rounds", options.rounds, 1, "Default: 5");
  line.option("--seconds", options.seconds, 0, "Time spent measuring each side in a round (default: 2)");
  line.runtime_options();
  line.flag("--json", options.json, "Print one line of JSON for each workload");
  return line.run(argc, argv, [&] {
    if (options.percent > 100) throw ValueError("--percent must be at most 100");
    if (options.names.empty()) options.names = {"resnet18"};
    for (const std::string& name : options.names)
      measure(*std::ranges::find(workloads(), name, &Workload::name), options);
    return 0;
  });
}
