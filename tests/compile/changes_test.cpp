// Tests a compiled function whose surroundings change: models are replaced, variables rebound, calls fail.
#include <thread>

#include "support/expect.h"

namespace tare::test {
namespace {

nn::Dense unit() { return nn::Dense(1, {.use_bias = false, .kernel_initializer = nn::constant(1)}); }
Values weights(const nn::Module& model) {
  Values all;
  for (const auto& named : model.parameters()) all.push_back(named.parameter.value().item<double>());
  return all;
}

TEST(Changes, AnUpdateOfItsOwnFindsLayersThatAreAddedOrBuiltLater) {
  const nn::Dense first = unit();
  nn::Sequential model{first};
  const nn::SGD sgd({.learning_rate = 0.25});
  const auto update = compile([&] { sgd.step(model); });
  const auto train = [&](const nn::Module& part) {
    sum(part(ones({1, 1}))).backward();
    update();
  };
  train(first);
  const nn::Dense late = unit();
  model.add(late);
  train(first);
  train(nn::Sequential{first, late});
  EXPECT_EQ(weights(model), (Values{0.25, 1 - 0.25 * 0.5}));
}

TEST(Changes, AReplacedModelIsTheOneThatTrains) {
  nn::Sequential model;
  const nn::SGD sgd({.learning_rate = 0.25});
  const auto step = compile([&] {
    sum(model(ones({1, 1}))).backward();
    sgd.step(model);
  });
  for (int round = 0; round < 2; ++round) {
    model = nn::Sequential{unit()};
    for (int i = 0; i < 2; ++i) step();
    EXPECT_EQ(weights(model), Values{0.5});
  }
}

TEST(Changes, AVariableMayBeGivenAnotherViewOfTheSameMemory) {
  const NoGrad no_grad;
  const Tensor table = counting({3, 1});
  Tensor row;
  const auto direct = compile([&] { return row + 1; });
  const auto viewed = compile([&] { return row[0] + 1; });
  for (int i = 0; i < 3; ++i) {
    row = table[i];
    EXPECT_EQ(direct().item<int>(), i + 1);
    EXPECT_EQ(viewed().item<int>(), i + 1);
  }
}

TEST(Changes, ADroppedTensorIsNotKeptByItsRecording) {
  Tensor big = empty({2 << 20});
  const auto first = compile([&] { return big[0] + 1; });
  first();
  memory::set_limit(12_MiB);
  big = {};
  EXPECT_NO_THROW(empty({2 << 20}));
}

TEST(Changes, ALearningRateMayBeReadAndSetInside) {
  const nn::SGD sgd({.learning_rate = 1});
  const auto rate = compile([&] { return full({}, sgd.learning_rate()); });
  EXPECT_EQ(rate().item<int>(), 1);
  sgd.set_learning_rate(2);
  EXPECT_EQ(rate().item<int>(), 2);
  const Tensor w = zeros({}).set_requires_grad();
  const auto step = compile([&] {
    sgd.set_learning_rate(sgd.learning_rate() * 2);
    w.backward();
    sgd.step({w});
  });
  for (int i = 0; i < 3; ++i) step();
  EXPECT_EQ(w.item<int>(), -4 - 8 - 16);
}

TEST(Changes, ASeedMayBeSetAndADataSetReadInside) {
  const auto draw = [] {
    const Tensor before = random_uniform({2});
    set_seed(7);
    return concat({before, random_uniform({2})});
  };
  const auto compiled = compile(draw);
  set_seed(1);
  const Values expected = values(concat({draw(), draw()}));
  set_seed(1);
  EXPECT_EQ(values(concat({compiled(), compiled()})), expected);

  const data::Dataset data = data::from_tensors(Tensor::from({5, 6}));
  EXPECT_EQ(compile([&] { return Tensor(data.begin()->inputs) + 1; })().item<int>(), 6);
}

TEST(Changes, AFailedCallLeavesStoredTensorsRight) {
  using Failure = std::function<Tensor(const Tensor&)>;
  const Failure failures[] = {[](const Tensor& x) { return matmul(x, ones({2, 2})); },
                              [](const Tensor& x) { return take(x, x.to(int64)); },
                              [](const Tensor& x) { return matmul(ones({1 << 22, 1}), x); }};
  memory::set_limit(8_MiB);
  for (const Failure& failure : failures) {
    Tensor table;
    Tensor state;
    const auto step = compile([&](const Tensor& x) {
      table = ones({2}) * 3;
      return failure(state = x + 1);
    });
    EXPECT_THROW(step(ones({1})).to(Device::cpu()), Error);
    EXPECT_EQ(values(table), (Values{3, 3}));
    EXPECT_EQ(values(state), Values{2});
  }
}

TEST(Changes, TheCheckedModeAllowsNesting) {
  bool counts = false;
  const Tensor count = zeros({});
  const Tensor w = ones({}).set_requires_grad();
  const auto inner = compile([&] { return w * 2; });
  const auto step = compile(
      [&] {
        inner().backward();
        if (counts) count += 1;
      },
      {Execution::checked});
  step();
  EXPECT_EQ(w.grad().item<int>(), 2);
  step();
  counts = true;
  step();
  EXPECT_EQ(count.item<int>(), 1);
}

TEST(Changes, ThreadsThatShareATrainerGetTheirOwnScores) {
  const nn::Trainer trainer(unit(), nn::SGD(), nn::mse);
  const auto evaluate = [&](double x) {
    for (int i = 0; i < 100; ++i)
      ASSERT_EQ(trainer.evaluate(full({2, 1}, x), zeros({2, 1}), {1})["loss"], x * x);
  };
  std::thread other(evaluate, 2);
  evaluate(3);
  other.join();
}

}  // namespace
}  // namespace tare::test
