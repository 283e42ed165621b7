#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "support/job.h"

namespace tare::test {
namespace {

/// Returns what each replica sent, according to a trace. In a trace, threads are tracks and ranks are
/// processes.
std::map<std::pair<int, int>, double> sent_in(const std::string& trace, const std::string& what) {
  std::map<std::pair<int, int>, double> bytes;
  const nlohmann::json all = nlohmann::json::parse(std::ifstream(trace));
  for (const auto& event : all["traceEvents"]) {
    if (event["name"] == what)
      bytes[{event["pid"], event["tid"]}] += event["args"]["sent_bytes"].get<double>();
  }
  return bytes;
}

TEST(Scenario, AHugeSparseTableIsSpreadOverAllRanksAndOnlyTouchedRowsTravel) {
  NEEDS_REPLICAS(4);
  const nn::Strategy strategy = is_job() ? all_ranks() : mirrored(4);
  constexpr std::int64_t rows = 1 << 17, width = 32;  // 16 MiB, and as much again for Adagrad.
  // Zipf's law: the probability of an id is roughly proportional to 1 / id.
  const Tensor ids = exp(random_uniform({256, 12}, {.device = Device::cpu()}) * std::log(rows)).to(int64) - 1;
  const Tensor tags = with_lengths(ids, 4 + host_labels({256}, 9)), clicked = host_labels({256}, 2);
  const auto build = []<class Table>() {
    set_seed(1);
    return nn::Sequential{Table(rows, width, nn::Combiner::mean, {.sparse = true}), nn::Dense(2)};
  };

  const nn::Sequential plain = build.operator()<nn::EmbeddingBag>(),
                       model = build.operator()<nn::ShardedEmbeddingBag>();
  const nn::Trainer alone(plain, nn::Adagrad({.learning_rate = 0.5}), nn::cross_entropy);
  const nn::Trainer trainer(model, nn::Adagrad({.learning_rate = 0.5}), nn::cross_entropy,
                            {.strategy = strategy});
  const bool share_a_device = !is_job() && default_device().is_cpu();
  memory::set_limit(share_a_device ? 48_MiB : 14_MiB);
  EXPECT_EQ(alone.plan({tags, clicked}).fits, share_a_device);
  Profiler profiler;
  trainer.train_on_batch({tags, clicked});
  const std::string trace = common_path("trace.json");
  profiler.stop().write_trace(trace);
  const double loss = trainer.evaluate(tags, clicked)["loss"];

  memory::set_limit(memory::unlimited);
  const double first_loss = alone.train_on_batch({tags, clicked})["loss"];
  EXPECT_LT(loss, first_loss);
  EXPECT_NEAR(loss, alone.evaluate(tags, clicked)["loss"], 1e-6);
  EXPECT_TRUE(near(all_weights(model), all_weights(plain), 1e-6));

  double distinct = 0;  // Distinct ids in each replica's 64 samples.
  for (std::int64_t first = 0; first < 256; first += 64) {
    std::set<double> used;
    for (std::int64_t i = first; i < first + 64; ++i) {
      for (const double id : values(slice(ids[i], 0, {.stop = tags.lengths()[i].item<std::int64_t>()})))
        used.insert(id);
    }
    distinct += static_cast<double>(used.size());
  }
  const double mean = distinct / 4 * 3 / 4 * width * sizeof(float);  // A quarter of them are a replica's own.
  for (const char* what : {"rows", "gradients of rows"}) {
    const auto sent = sent_in(trace, what);
    EXPECT_EQ(sent.size(), 4);
    for (const auto& [replica, bytes] : sent) EXPECT_NEAR(bytes / mean, 1, 0.25) << what;
  }
}

}  // namespace
}  // namespace tare::test
