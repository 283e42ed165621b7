// Checks which precision Tare requests from the GPU libraries.
#include "device/backend.h"
#include "support/environment.h"
#include "support/models.h"

namespace tare::test {
namespace {

struct GpuPrecision : testing::Test {
  void SetUp() override {
    if (!backend(default_device()).has_tf32()) GTEST_SKIP() << "it needs a GPU of sm_80 or later";
  }

  /// Returns a listing of the kernels of a training step.
  static std::string step_of(const nn::Layer& model, const data::Batch& batch,
                             const nn::TrainerOptions& options) {
    const nn::Trainer trainer(model, nn::SGD(), nn::cross_entropy, options);
    trainer.train_on_batch(batch);
    return trainer.recordings().at(0).text;
  }

  /// Returns the lines of `step` that call `op`. There must be at least one.
  static std::vector<std::string> calls_of(const std::string& op, const std::string& step) {
    std::vector<std::string> calls;
    std::istringstream lines(step);
    for (std::string line; std::getline(lines, line);) {
      if (line.find(" = " + op) != std::string::npos) calls.push_back(line);
    }
    EXPECT_FALSE(calls.empty()) << op << " in " << step;
    return calls;
  }
};

nn::Sequential of_every_kind() { return {nn::Conv1D(8, 2), nn::GRU(8), nn::Dense(3)}; }
data::Batch sequences() { return {host_normal({4, 5, 8}, float32), host_labels({4}, 3)}; }

TEST_F(GpuPrecision, TrainerUsesTf32ForConvolutionsAndRecurrencesUnlessToldOtherwise) {
  using enum PrecisionPolicy;
  for (const auto& [options, layers, products] : {std::tuple(nn::TrainerOptions{}, true, false),
                                                  {{.precision = full}, false, false},
                                                  {{.precision = tf32}, true, true}}) {
    const std::string step = step_of(of_every_kind(), sequences(), options);
    for (const auto& [op, expected] :
         {std::pair("conv2d", layers), {"cudnn_rnn", layers}, {"matmul", products}}) {
      for (const std::string& call : calls_of(op, step))
        EXPECT_EQ(bool(contains(call, {"tf32 1"})), expected) << call;
    }
  }
}

// TF32 keeps 11 bits of an operand, so it would round this input to 1.
TEST_F(GpuPrecision, FullKeepsEveryBitOfFloat32) {
  const nn::Conv2D model(32, 1, {.use_bias = false, .kernel_initializer = nn::constant(1)});
  const Tensor x = full({2, 4, 4, 32}, 1 + 0x1p-14, {.device = Device::cpu()});
  const nn::Trainer exact(model, nn::SGD(), nn::mse, {.precision = PrecisionPolicy::full});
  EXPECT_EQ(values(Tensor(exact.predict(x))), Values(2 * 4 * 4 * 32, 32 + 0x1p-9));
  EXPECT_EQ(values(model(x.to(default_device()))), Values(2 * 4 * 4 * 32, 32 + 0x1p-9))
      << "outside a Trainer";
}

TEST(PlannedPrecision, APlanSaysWhereTf32IsUsed) {
  const auto plan = [](const nn::TrainerOptions& options, const nn::PlanOptions& where = {}) {
    return to_string(
        nn::Trainer(of_every_kind(), nn::SGD(), nn::cross_entropy, options).plan(sequences(), where));
  };
  EXPECT_EQ(bool(contains(plan({}), {"Convolutions and recurrent layers use TF32;"})),
            backend(default_device()).has_tf32());
  EXPECT_TRUE(contains(plan({}, {.card = 16_GiB}), {"use TF32, if the GPU has it"}));
  EXPECT_FALSE(contains(plan({.precision = PrecisionPolicy::full}, {.card = 16_GiB}), {"TF32"}));
  EXPECT_TRUE(contains(plan({.precision = PrecisionPolicy::mixed_float16}), {"layers use float16"}));
}

TEST_F(GpuPrecision, RecurrentLayersRunIn16BitsAndCarryAFloat32State) {
  for (const auto& [policy, half] :
       {std::pair(PrecisionPolicy::mixed_bfloat16, bfloat16), {PrecisionPolicy::mixed_float16, float16}}) {
    const nn::Sequential model{nn::LSTM(8, {.return_sequences = true}), nn::GRU(8), nn::Dense(3)};
    for (const std::string& call : calls_of("cudnn_rnn", step_of(model, sequences(), {.precision = policy})))
      EXPECT_FALSE(contains(call, {"float32"})) << call;

    const nn::LSTM layer(8);
    const Tensor x = random_normal({2, 6, 8});
    const nn::RecurrentResult exact = layer.run(x);
    const PrecisionScope scope(policy);
    const nn::RecurrentResult first = layer.run(slice(x, 1, {.stop = 3}));
    const nn::RecurrentResult second = layer.run(slice(x, 1, {.start = 3}), first.state);
    EXPECT_EQ(second.sequence.dtype(), half);
    EXPECT_EQ(second.state.dtype(), float32);
    EXPECT_TRUE(
        near(values(second.state), values(exact.state), tolerance_for(values(exact.state), half, 16)));
  }
}

TEST_F(GpuPrecision, TheLossReadsNarrowLogitsAndNoBitChanges) {
  const data::Batch batch{host_normal({6, 8}, float32), host_labels({6}, 40)};
  const auto train = [&](bool narrows) {
    const Variable passes("TARE_DISABLE", narrows ? "" : "narrow_logits");
    set_seed(1);
    const nn::Dense model(40);
    const std::string step =
        step_of(model, batch, {.metrics = {nn::accuracy}, .precision = PrecisionPolicy::mixed_bfloat16});
    EXPECT_EQ(bool(contains(step, {"float32[6, 40]"})), !narrows) << step;
    return all_weights(model);
  };
  EXPECT_EQ(train(true), train(false));
}

TEST_F(GpuPrecision, ChunksHaveThousandsOfRowsAndAddUpInsideCublas) {
  const auto train = [&](Execution execution) {
    set_seed(1);
    const nn::Dense model(4096);
    const nn::Trainer trainer(model, nn::SGD({.learning_rate = 1}), nn::cross_entropy,
                              {.compile = {execution}, .precision = PrecisionPolicy::mixed_bfloat16});
    trainer.train_on_batch({host_normal({4100, 2}, float32), host_labels({4100}, 4)});
    if (execution == Execution::recorded) {
      const std::string step = trainer.recordings().at(0).text;
      EXPECT_EQ(calls_of("cross_entropy_and_gradient", step).size(), 2U);
      EXPECT_TRUE(contains(step, {"bfloat16[2050, 4096]", "float32[4096, 2] = matmul("}));
    }
    return all_weights(model);
  };
  EXPECT_TRUE(near(train(Execution::recorded), train(Execution::eager), machine_epsilon(bfloat16) / 2));
}

}  // namespace
}  // namespace tare::test
