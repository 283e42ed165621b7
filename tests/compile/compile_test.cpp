// A compiled function must behave like the original function, or report that it cannot.
#include <thread>

#include "support/environment.h"
#include "support/expect.h"
#include "support/log.h"

namespace tare::test {
namespace {

TEST(Compile, OnRequestTracesOnceForEachShapeAndKeepsAFew) {
  int runs = 0;
  const auto twice =
      compile([&](const Tensor& x) { return ++runs, x * 2; }, {.max_recordings = 2, .trace_once = true});
  for (const int size : {2, 3, 2, 3}) EXPECT_EQ(values(twice(full({size}, runs))).size(), size);
  EXPECT_EQ(values(twice(tensor({4, 5}))), (Values{8, 10}));
  EXPECT_EQ(runs, 2);
  twice(ones({4}));
  twice(ones({2}));
  EXPECT_EQ(runs, 3) << "the one unused longest goes";
  EXPECT_EQ(twice.recordings().size(), 2);
}

TEST(Compile, ANumberThatVariesBecomesAnInput) {
  double rate = 1;
  std::int64_t count = 0;
  const Tensor total = zeros({2}, {float64}), counts = zeros({}, {int64}), last = zeros({2}, {bfloat16});
  const auto step = compile([&] {
    total += where(total >= 0, rate, -1).to(float64);
    counts += ++count;
    last.fill(count);
  });
  for (int i = 0; i < 10; ++i, rate /= 2) step();
  EXPECT_EQ(values(total), Values(2, 2 - 0x1p-9));
  EXPECT_EQ(counts.item<int>(), 55);
  EXPECT_EQ(values(last), Values(2, 10));
  EXPECT_EQ(step.recordings().size(), 1);
}

TEST(Compile, EachBranchHasItsProgramAndEndlessVarietyRunsOpByOp) {
  int steps = 0;
  const auto either = compile([&](const Tensor& x) { return steps % 2 == 0 ? x + 1 : square(x); });
  for (; steps < 6; ++steps) EXPECT_EQ(either(tensor({3})).item<int>(), steps % 2 == 0 ? 4 : 9);
  EXPECT_EQ(either.recordings().size(), 2);

  set_verbosity(LogLevel::info);
  const Log log;
  const auto growing = compile([&](const Tensor& x) { return sum(repeat(x, steps, 0)); });
  for (steps = 1; steps < 30; ++steps) EXPECT_EQ(growing(tensor({3})).item<int>(), 3 * steps);
  EXPECT_EQ(growing.recordings().size(), 8);
  ASSERT_EQ(log.lines.size(), 1);
  EXPECT_TRUE(contains(log.lines[0], {"op by op"}));
}

TEST(Compile, SlicesOfOneTensorShareARecording) {
  const auto ends = compile([](const Tensor& x) { return Tensors{x[0] + x[-1], x[1]}; });
  const Tensor all = counting({3, 4});
  for (int row = 0; row < 3; ++row) {
    const Tensors results = ends(slice(all[row], 0, {.step = -1}));
    EXPECT_EQ(results[0].item<int>(), 8 * row + 3);
    results[1].fill(-1);  // It is a view of the argument.
    EXPECT_EQ(all[row][2].item<int>(), -1);
  }
  EXPECT_EQ(ends.recordings().size(), 1);
}

TEST(Compile, ResultsBelongToTheCaller) {
  const auto next = compile([](const Tensor& x) { return x + 1; });
  Tensors results{zeros({2})};
  for (int i = 0; i < 3; ++i) results.push_back(next(results.back()));
  EXPECT_EQ(values(concat(results)), (Values{0, 0, 1, 1, 2, 2, 3, 3}));
}

TEST(Compile, SeesOutsideTensorsChangeOrBeReplaced) {
  Tensor scale = tensor({2});
  const auto scaled = compile([&](const Tensor& x) { return x * scale; });
  EXPECT_EQ(scaled(tensor({1})).item<int>(), 2);
  scale.fill(3);
  EXPECT_EQ(scaled(tensor({1})).item<int>(), 3);
  scale = tensor({4});
  EXPECT_EQ(scaled(tensor({1})).item<int>(), 4);
}

TEST(Compile, AConstantStartsAfreshAtEachCall) {
  const auto sum_with_seven =
      compile([](const Tensor& x) { return Tensor(Tensor::from({7.0F}) += x.to(Device::cpu())); });
  for (int i = 0; i < 3; ++i) EXPECT_EQ(sum_with_seven(tensor({1})).item<int>(), 8);
}

TEST(Compile, ArgumentsMayShareMemoryWithWhatIsWritten) {
  const Tensor outside = tensor({1, 2});
  const auto step = compile([&](const Tensor& a, const Tensor& b) {
    a += 1;
    return b * 10 + outside;
  });
  EXPECT_EQ(values(step(tensor({0, 0}), tensor({1, 1}))), (Values{11, 12}));
  const Tensor both = tensor({1, 5});
  EXPECT_EQ(values(step(both, slice(both, 0, {.step = -1}))), (Values{61, 22}));
  EXPECT_EQ(values(step(outside, tensor({1, 1}))), (Values{12, 13}));
}

TEST(Compile, GradientsAccumulateAcrossCallsForAnOptimizerOutside) {
  const Tensor w = tensor({1, 1}).set_requires_grad();
  const nn::SGD sgd({.learning_rate = 1});
  const auto accumulate = compile([&](const Tensor& x) { sum(w * x).backward(); });
  for (int round = 1; round <= 3; ++round) {
    for (int i = 0; i < 3; ++i) accumulate(tensor({1, 2}));
    EXPECT_EQ(values(w.grad()), (Values{3, 6}));
    sgd.step({w});
    EXPECT_EQ(values(w), (Values{1.0 - 3 * round, 1.0 - 6 * round}));
  }
  EXPECT_EQ(accumulate.recordings().size(), 2);
}

TEST(Compile, AnArgumentCanCollectItsGradient) {
  const auto differentiate = compile([](const Tensor& x) { sum(x * x).backward(); });
  for (const double value : {1, 2}) {
    const Tensor x = tensor({value}).set_requires_grad();
    differentiate(x);
    EXPECT_EQ(values(x.grad()), Values{2 * value});
  }
}

TEST(Compile, AWriteInPlaceSpoilsWhatAnEagerGraphSaved) {
  const Tensor x = tensor({1});
  const auto bump = compile([](const Tensor& y) { y += 1; });
  bump(x);
  const Tensor loss = sum(tensor({1}).set_requires_grad() * x);
  bump(x);
  EXPECT_ERROR(loss.backward(), GradientError, "changed in place");
}

TEST(Compile, DrawsTheRandomNumbersThatEagerOpsWould) {
  const auto draw = [](const Tensor& x) { return dropout(x, 0.5) + random_normal({16}); };
  const auto compiled = compile(draw);
  for (const int seed : {1, 1, 2}) {
    const auto sequence = [&](const auto& function) {
      set_seed(seed);
      const Tensor x = ones({16});
      return values(
          concat({function(x), random_uniform({3}), function(x), function(x), random_uniform({3})}));
    };
    EXPECT_EQ(sequence(compiled), sequence(draw));
  }
}

TEST(Compile, FollowsTheModesOfTheThread) {
  const nn::Dropout layer(0.5);
  const auto run = compile([&](const Tensor& x) { return min(layer(x)); });
  EXPECT_EQ(run(ones({64})).item<int>(), 1);
  const nn::Training training;
  EXPECT_EQ(run(ones({64})).item<int>(), 0);
  const ShapesOnly shapes_only;
  EXPECT_EQ(run(empty({5})).shape(), Shape{});
}

TEST(Compile, TensorsThatTheFunctionStoresGetTheirValues) {
  Tensor table;
  const auto lazy = compile([&](const Tensor& x) {
    if (!table.defined()) table = x * 10;
    return x + table;
  });
  for (const double x : {1, 2, 3}) EXPECT_EQ(values(lazy(tensor({x}))), Values{10 + x});

  Tensors history;
  const auto hoard = compile([&](const Tensor& x) { history.insert(history.end(), {x, -x}); });
  for (const double x : {1, 2, 3, 4}) hoard(tensor({x}));
  EXPECT_EQ(values(concat(history)), (Values{1, -1, 2, -2, 3, -3, 4, -4}));
  EXPECT_EQ(hoard.recordings().size(), 1);
}

TEST(Compile, ReadingAValueRunsTheOpsSoFarOnce) {
  const Tensor w = tensor({1}).set_requires_grad();
  const Tensor count = tensor({0});
  const auto reads = compile([&] {
    count += 1;
    const Tensor loss = sum(w * count * w);
    const auto value = loss.item<float>();
    loss.backward();
    return full({}, value);
  });
  for (const int expected : {1, 2, 3}) EXPECT_EQ(reads().item<int>(), expected);
  EXPECT_EQ(values(w.grad()), Values{2 + 4 + 6});
  EXPECT_ERROR(compile([] {}, {.max_recordings = 0}), ValueError, "max_recordings");
}

TEST(Compile, AResultKeepsItsGraph) {
  const Tensor w = tensor({3}).set_requires_grad();
  const auto forward = compile([](const Tensor& x) { return square(x + 1); });
  for (int i = 0; i < 2; ++i) sum(forward(w * 2)).backward();
  EXPECT_EQ(values(w.grad()), Values{2 * 28});
}

TEST(Compile, ACallThatThrowsChangesNothing) {
  const Tensor w = tensor({1}).set_requires_grad();
  const Tensor count = tensor({0});
  const auto fails = compile([&] {
    count += 1;
    sum(w).backward();
    return matmul(w, ones({2}));
  });
  EXPECT_THROW(fails(), ShapeError);
  EXPECT_EQ(values(count), Values{0});
  EXPECT_FALSE(w.grad().defined());
}

TEST(Compile, ReportsABadIndexEvenIfItsResultIsUnused) {
  const auto look_up = compile([](const Tensor& i) { take(ones({3}) * 2, i + 0); });
  for (int i = 0; i < 3; ++i) look_up(tensor({2}, int64));
  synchronize();
  EXPECT_ERROR(look_up(tensor({3}, int64)), IndexError, "take", "3 is out of range");
}

TEST(Compile, TheCheckedModeHasTheEffectsOfOneCall) {
  double factor = 2;
  const Tensor w = tensor({1}).set_requires_grad();
  const Tensor total = tensor({0});
  const Variable mode("TARE_EXECUTION", "checked");
  const auto step = compile([&](const Tensor& x) {
    total += x * factor;
    sum(w * x).backward();
    return random_uniform({2});
  });
  for (int i = 0; i < 3; ++i) step(tensor({1}));
  EXPECT_EQ(values(total), Values{6});
  EXPECT_EQ(values(w.grad()), Values{3});
  factor = 3;
  step(tensor({1}));
  EXPECT_EQ(values(total), Values{9});
}

TEST(Compile, NestsAndServesSeveralThreads) {
  const auto inner = compile([](const Tensor& x) { return matmul(x, x); });
  const auto outer = compile([&](const Tensor& x) { return sum(inner(inner(x))); });
  const auto work = [&](double x) {
    for (int i = 0; i < 20; ++i) EXPECT_EQ(outer(full({1, 1}, x)).item<double>(), x * x * x * x);
  };
  std::thread other(work, 2);
  work(3);
  other.join();
  EXPECT_TRUE(inner.recordings().empty());
}

TEST(Compile, AnIdleArenaGivesWayAndAMissingOneChangesNothing) {
  const Tensor count = tensor({0});
  const auto step = compile([&] {
    count += 1;
    const Tensor big = ones({1, 2 << 20});
    return matmul(big, transpose(big));
  });
  memory::set_limit(4_MiB);
  EXPECT_ERROR(step(), OutOfMemory, "whole step", "8.0 MiB  tensors");
  EXPECT_EQ(values(count), Values{0});

  memory::set_limit(14_MiB);
  step();
  EXPECT_GE(memory::stats().live, 8_MiB);
  EXPECT_NO_THROW(empty({2 << 20}));
  EXPECT_EQ(step().item<int>(), 2 << 20);
  memory::release_cache();
  EXPECT_LE(memory::stats().reserved, 2_MiB);
}

}  // namespace
}  // namespace tare::test
