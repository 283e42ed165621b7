#include "support/memory.h"

namespace tare::test {
namespace {

using memory::Kind;

struct FourParts : nn::Module {
  static nn::Sequential part() { return {nn::Dense(8400, {.activation = nn::relu})}; }
  nn::Sequential body = add("body", nn::Sequential{part(), part(), part()}), head = add("head", part());
  Tensor forward(const Tensor& x) const override { return head(body(x)); }
};

TEST(Scenario, FrozenPartsOfALargeModelCostNoGradientsOrState) {
  const Bytes resident = resident_bytes();
  const FourParts model;
  model.freeze("body");
  const auto custom = [](const Tensor& y, const Tensor& target) { return mean(abs(y - target), -1); };
  const nn::Plan plan = nn::Trainer(model, nn::RMSprop(), custom)
                            .plan({placeholder({32, 8400}), placeholder({32, 8400})}, {.card = 8_GiB});

  const std::size_t part = 8401UL * 8400;
  EXPECT_EQ(model.summary({32, 8400}).parameters, 4 * part);
  const nn::StepPlan& step = plan.devices[0].training;
  EXPECT_NEAR(step.bytes(Kind::parameter).count(), 4 * 4 * part, 4096);
  EXPECT_NEAR(step.bytes(Kind::optimizer_state).count(), 4 * part, 4096);
  EXPECT_NEAR(step.bytes(Kind::gradient).count(), 4 * part, 4 << 20);
  EXPECT_TRUE(plan.fits);
  if (!has_sanitizer) {
    EXPECT_LT(resident_bytes(), resident + 100_MiB);
  }
}

TEST(Scenario, WhenTheWeightsAloneAreTooManyNoBatchSizeHelps) {
  const Bytes resident = resident_bytes();
  const nn::Sequential model{nn::Embedding(113'000, 8815), nn::GlobalAveragePool(), nn::Dense(57'000),
                             nn::Dense(2)};
  const nn::Trainer trainer(model, nn::SGD(), nn::cross_entropy);
  const data::Batch batch{host_labels({16, 20}, 113'000), host_labels({16}, 2)};
  memory::set_limit(2_GiB);

  const nn::Plan plan = trainer.plan(batch);
  EXPECT_FALSE(plan.fits);
  EXPECT_TRUE(contains(to_string(plan),
                       {"does not fit", "No batch size will help", "largest layer is 0 (Embedding)"}));
  EXPECT_ERROR(trainer.train_on_batch(batch), OutOfMemory, "No batch size will help", "0 (Embedding)");
  EXPECT_GT(model.summary({16, 20}, int64).parameters, 1'498'000'000);
  if (!has_sanitizer) {
    EXPECT_LT(resident_bytes(), resident + 100_MiB);
  }
}

}  // namespace
}  // namespace tare::test
