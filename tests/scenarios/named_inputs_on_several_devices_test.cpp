#include "support/replicas.h"

namespace tare::test {
namespace {

struct Listing : nn::Module {
  nn::EmbeddingBag words = add("words", nn::EmbeddingBag(20, 4, nn::Combiner::mean, {.dtype = float64}));
  nn::Dense price = add("price", nn::Dense(1, {.dtype = float64}));
  nn::Dense sold = add("sold", nn::Dense(1, {.dtype = float64}));

  Fields forward(const Fields& in) const override {
    EXPECT_EQ(in.samples(), 16 / nn::current_replica().count());
    EXPECT_EQ(in["numbers"].device(), nn::current_replica().device());
    const Tensor h = concat({words(in["text"]), in["numbers"]}, -1);
    return {{"price", price(h)}, {"sold", sold(h)}};
  }
};

TEST(Scenario, NamedArraysStayOnTheHostAndEachDeviceGetsItsShare) {
  NEEDS_REPLICAS(2);
  constexpr std::int64_t samples = 20'000;
  const Fields inputs{{"text", host_labels({samples, 5}, 20)}, {"numbers", host_normal({samples, 30})}};
  const Fields targets{{"price", host_normal({samples, 1})}, {"sold", host_labels({samples, 1}, 2)}};
  const auto scores = [&](const nn::Strategy& strategy) {
    set_seed(0);
    const nn::Trainer trainer(Listing(), nn::RMSprop(),
                              {{"price", nn::mse, 0.5}, {"sold", nn::binary_cross_entropy}},
                              {.metrics = {{"sold", nn::accuracy}}, .strategy = strategy});
    std::vector<Bytes> before;
    for (const Device device : strategy.devices()) {
      memory::reset_peak(device);
      before.push_back(memory::stats(device).live);
    }
    const nn::History history = trainer.fit(inputs, targets, {.batch_size = 16, .max_steps = 5});
    for (int i = 0; i < strategy.replicas(); ++i)  // The numbers alone are 4.8 MB.
      EXPECT_LT(memory::stats(strategy.devices()[i]).peak - before[i], 100_KiB);
    return all_scores(history);
  };
  EXPECT_TRUE(near(scores(distributed::MirroredStrategy({.replicas = 2})), scores({}), rounding));
}

}  // namespace
}  // namespace tare::test
