// Trains a ShardedEmbeddingBag on Zipf-distributed ids, under mpirun or on threads. It shows what each
// replica holds and sends, and times the step with that table and with one ten times larger, in alternating
// rounds.
#include <fmt/core.h>
#include <tare/tare.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "cli/command_line.h"
#include "cli/json_line.h"
#include "median.h"

using namespace tare;

namespace {

constexpr std::int64_t steps_in_a_round = 50;

struct Options {
  std::optional<std::int64_t> rows, width, batch, bag, replicas, rounds;
  std::string trace = "sharding-trace.json";
  bool json = false;
};

/// The chance of an id is nearly one over it.
Tensor zipf_ids(const Shape& shape, std::int64_t rows) {
  return exp(random_uniform(shape, {float64, Device::cpu()}) * std::log(rows)).to(int64) - 1;
}

struct Subject {
  Subject(std::int64_t rows, std::int64_t width, const Tensor& ids, const nn::Strategy& strategy)
      : trainer(nn::Sequential{nn::ShardedEmbeddingBag(rows, width), nn::Dense(2)}, nn::Adagrad(),
                nn::cross_entropy, {.strategy = strategy}),
        batches(data::from_tensors(ids, random_integers({ids.shape()[0]}, 0, 2, Device::cpu()))
                    .batch(ids.shape()[0] / steps_in_a_round)) {
    trainer.fit(batches);
  }

  double step_ms() const { return 1e3 * trainer.fit(batches).timings.back().seconds / steps_in_a_round; }

  nn::Trainer trainer;
  data::Dataset batches;
};

/// By each replica in a step.
std::vector<double> bytes_sent(const Subject& subject, const std::string& path) {
  Profiler profiler;
  subject.trainer.fit(subject.batches);
  profiler.stop().write_trace(path);
  std::map<std::pair<int, int>, double> by_track;
  const nlohmann::json trace = nlohmann::json::parse(std::ifstream(path));
  for (const auto& event : trace["traceEvents"]) {
    if (event.value("cat", "") == "transfer")
      by_track[{event["pid"], event["tid"]}] += event["args"]["sent_bytes"].get<double>();
  }
  std::vector<double> sent;
  for (const auto& [track, bytes] : by_track) sent.push_back(bytes / steps_in_a_round);
  return sent;
}

int measure(const Options& options) {
  nn::Strategy strategy = distributed::MultiWorkerMirroredStrategy();
  if (strategy.replicas() == 1)
    strategy = distributed::MirroredStrategy({.replicas = cli::as_int(options.replicas.value_or(2))});
  if (strategy.replicas() == 1) throw ValueError("one replica sends nothing; use at least two");
  set_verbosity(LogLevel::warning);
  const std::int64_t rows = options.rows.value_or(1'000'000);
  const std::int64_t width = options.width.value_or(32);
  const Tensor ids =
      zipf_ids({steps_in_a_round * options.batch.value_or(1024), options.bag.value_or(16)}, rows);
  // Both steps touch equally many rows, spread over the whole table.
  const Subject small(rows, width, ids, strategy), large(10 * rows, width, 10 * ids, strategy);
  const nn::Plan plan = small.trainer.plan(small.batches);
  const std::vector<double> sent = bytes_sent(small, options.trace);
  const double mean_sent = std::reduce(sent.begin(), sent.end()) / strategy.replicas();

  std::vector<double> before, after, ratios;
  for (std::int64_t round = 0; round < options.rounds.value_or(15); ++round) {
    before.push_back(small.step_ms());
    after.push_back(large.step_ms());
    ratios.push_back(after.back() / before.back());
  }
  if (!strategy.is_chief()) return 0;
  if (options.json) {
    cli::print_json({{"replicas", strategy.replicas()},
                     {"held_bytes", static_cast<std::int64_t>(plan.shards[0].bytes.count())},
                     {"mean_sent_bytes", mean_sent},
                     {"most_sent_bytes", std::ranges::max(sent)},
                     {"median_ms", median(before)},
                     {"larger_median_ms", median(after)}});
    return 0;
  }
  fmt::print("Each of {} replicas holds {} of weights, and sends {} in a step; none over {:.3f} times that\n",
             strategy.replicas(), to_string(plan.shards[0].bytes), to_string(Bytes(std::llround(mean_sent))),
             std::ranges::max(sent) / mean_sent);
  fmt::print("A step takes {:.2f} ms, and {:.2f} ms with ten times the rows: {:.2f}x ({:.2f} to {:.2f})\n",
             median(before), median(after), median(ratios), std::ranges::min(ratios),
             std::ranges::max(ratios));
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  cli::CommandLine line("sharding", "Measures a sharded embedding, under mpirun or on threads.");
  line.option("--rows", options.rows, 2, "Of the smaller table (default: 1000000)");
  line.option("--width", options.width, 1, "Default: 32");
  line.option("--batch", options.batch, 1, "Default: 1024");
  line.option("--bag", options.bag, 1, "Ids in a sample (default: 16)");
  line.option("--replicas", options.replicas, 2, "Threads, if there is no mpirun (default: 2)");
  line.option("--rounds", options.rounds, 1, "Default: 15");
  line.option("--trace", options.trace, "FILE", "Where to leave the timeline (default: sharding-trace.json)");
  line.runtime_options();
  line.flag("--json", options.json, "Print one line of JSON");
  return line.run(argc, argv, [&] { return measure(options); });
}
