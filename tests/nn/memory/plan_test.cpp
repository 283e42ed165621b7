#include "support/memory.h"

namespace tare::test {
namespace {

using memory::Kind;

struct Plans : testing::Test {
  nn::Sequential model{nn::Dense(256, {.activation = nn::relu}), nn::Dropout(0.5), nn::Dense(64)};
  nn::Trainer trainer{model, nn::Adam(), nn::cross_entropy};
  data::Batch shapes{placeholder({1000, 128}), placeholder({1000}, int64)};
};

TEST_F(Plans, ItemiseTheStepAndAllocateNothing) {
  const std::size_t allocations = memory::stats().allocations, live = live_bytes();
  const nn::StepPlan step = trainer.plan(shapes).devices.at(0).training;
  EXPECT_EQ(memory::stats().allocations, allocations);
  EXPECT_EQ(live_bytes(), live);

  const std::size_t weights = 4UL * (129 * 256 + 257 * 64);
  EXPECT_EQ(step.bytes(Kind::parameter).count(), weights);
  EXPECT_NEAR(step.bytes(Kind::optimizer_state).count(), 2 * weights, 4096);
  EXPECT_EQ(step.flops, 2.0 * 1000 * (2 * 128 * 256 + 3 * 256 * 64));
  Bytes total;
  for (const memory::Owner& owner : step.owners) total = total + owner.bytes;
  EXPECT_EQ(total, step.peak_bytes);
  const auto fullest = std::ranges::max(
      step.timeline, {}, [](const auto& m) { return m.activations + m.gradients + m.workspace + m.input; });
  EXPECT_EQ(fullest.op + fullest.layer, step.peak_op + step.peak_layer);
  EXPECT_EQ(fullest.gradients, step.bytes(Kind::gradient));
}

TEST_F(Plans, PrintAsATableAndDrawAChart) {
  const nn::Plan plan = trainer.plan(
      shapes, {.validation_data = data::from_tensors(host_normal({7, 128}, float32), host_labels({7}, 9))});
  EXPECT_TRUE(contains(to_string(plan), {"Training on", "batch 1,000", "229.4 MFLOP", "0 (Dense)",
                                         "129.0 KiB", "Validation on", "It fits"}));
  EXPECT_TRUE(contains(plan.svg(),
                       {"<svg ", "activations", to_string(plan.devices[0].training.peak_bytes), "</svg>"}));
  EXPECT_ERROR(nn::Plan().svg(), ValueError, "empty");
}

TEST_F(Plans, ChangeNothingThatTrainingDoes) {
  const auto weights = [](bool plans) {
    set_seed(1);
    const data::Dataset data =
        data::from_tensors(host_normal({9, 3}), host_labels({9}, 2)).shuffle().batch(4);
    const nn::Sequential net{wide_dense(4), nn::BatchNorm({.dtype = float64}), nn::Dropout(0.5),
                             wide_dense(2)};
    const nn::Trainer own(net, nn::Adam(), nn::CrossEntropy({.class_weight = {1, 2}}));
    for (int epoch = 0; epoch < 2; ++epoch) {
      if (plans) own.plan(data, {.validation_data = data});
      if (plans) own.largest_batch(data, {.card = 1030_MiB});
      own.fit(data);
    }
    return all_weights(net);
  };
  EXPECT_EQ(weights(true), weights(false));
}

TEST_F(Plans, ATableThatForwardBuildsOnceSurvivesThem) {
  Tensor table;
  const nn::Lambda scale([&](const Tensor& x) {
    if (!table.defined()) table = Tensor::from({2.0, 3.0}).to(x.device());
    return x * table;
  });
  const nn::Trainer own(nn::Sequential{wide_dense(2), scale}, nn::SGD(), nn::mse,
                        {.memory = {.budget = 1_MiB}});
  own.train_on_batch({host_normal({3, 2}), host_normal({3, 2})});
  EXPECT_EQ(values(table), (Values{2, 3}));
}

TEST_F(Plans, APaddedBatchMayBeOfPlaceholdersToo) {
  const nn::Trainer own(nn::Sequential{nn::Embedding(9, 4), nn::GRU(2)}, nn::SGD(), nn::cross_entropy);
  const data::Dataset real =
      data::from_tensors(with_lengths(host_labels({4, 7}, 9), host_labels({4}, 8)), host_labels({4}, 2));
  const data::Batch shaped{with_lengths(placeholder({4, 7}, int64), placeholder({4}, int64)),
                           placeholder({4}, int64)};
  EXPECT_EQ(own.plan(shaped).predicted_bytes, own.plan(real).predicted_bytes);
}

TEST_F(Plans, ForACardNeedNone) {
  const std::size_t open = open_backends().size();
  const nn::Plan plan = trainer.plan(shapes, {.card = 4_GiB});
  EXPECT_TRUE(plan.is_bound && plan.fits);
  EXPECT_EQ(plan.devices.at(0).device, Device::cuda(0));
  EXPECT_EQ(plan.devices[0].limit, 3_GiB);
  EXPECT_TRUE(contains(to_string(plan), {"at most", "bound"}));
  EXPECT_EQ(open_backends().size(), open);

  NEEDS_REPLICAS(2);
  const nn::Plan shared = nn::Trainer(model, nn::Adam(), nn::cross_entropy, {.strategy = mirrored(2)})
                              .plan(shapes, {.card = 4_GiB});
  ASSERT_EQ(shared.devices.size(), 2);
  EXPECT_EQ(shared.devices[1].training.bytes(Kind::parameter),
            plan.devices[0].training.bytes(Kind::parameter));
  EXPECT_EQ(2 * shared.devices[1].training.flops, plan.devices[0].training.flops);
}

TEST_F(Plans, ACapOfTheRequiredBytesSufficesAmongScatteredTensors) {
  Tensors scattered;
  for (int i = 0; i < 40; ++i) scattered.push_back(empty({(i % 5) * 170'000 + 300}));
  for (int i = 0; i < 40; i += 2) scattered[i] = {};
  const nn::Trainer strict(model, nn::Adam(), nn::cross_entropy, {.memory = {.fit = false}});
  const data::Dataset data = data::from_tensors(host_normal({50, 128}, float32), host_labels({50}, 9));
  const nn::Plan plan = strict.plan(data, {.validation_data = data});
  memory::set_limit(default_device(), plan.required_bytes);
  strict.fit(data, {.epochs = 2, .validation_data = data});
  strict.evaluate(data, {.batch_size = 7});
  EXPECT_LE(memory::stats().reserved, plan.required_bytes);
  EXPECT_GT(plan.devices[0].other_bytes, 20_MiB);
}

TEST_F(Plans, RefuseWhatMakesNoSense) {
  EXPECT_ERROR(trainer.plan(data::Batch{placeholder({0, 3}), placeholder({0}, int64)}), ShapeError,
               "at least one sample");
  EXPECT_ERROR(trainer.plan(shapes, {.batch_size = 0}), ValueError, "batch_size");
  EXPECT_ERROR(trainer.largest_batch(shapes, {.batch_size = 8}), ValueError, "batch_size");
  EXPECT_ERROR(trainer.largest_batch(shapes, {.limit = 1_KiB}), OutOfMemory, "less than one page");
  EXPECT_TRUE(contains(trainer.plan(shapes, {.card = 1_GiB}).advice, {"CUDA itself"}));
  EXPECT_ERROR(trainer.train_on_batch(shapes), ValueError, "placeholder");
}

}  // namespace
}  // namespace tare::test
