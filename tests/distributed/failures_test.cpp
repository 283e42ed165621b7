// When one replica fails, all must stop with one error, and the process must be able to continue.
#include <filesystem>
#include <future>
#include <random>
#include <thread>

#include "support/replicas.h"

namespace tare::test {
namespace {

using namespace std::chrono_literals;
using nn::Replica;

/// Runs `action` when replica `victim` reaches its tripwire number `passes`.
struct Fault {
  int victim = -1;
  std::atomic<int> passes = 0;
  std::function<void()> action = {};
};

/// An op that triggers a Fault. It is an op so that it also triggers when a compiled step runs.
struct Tripwire : Op {
  explicit Tripwire(std::shared_ptr<Fault> fault) : fault(std::move(fault)) {}
  std::string_view name() const override { return "tripwire"; }
  Traits traits() const override {
    return {.differentiable = false, .checks = "nothing", .capturable = false};
  }
  Specs infer(const Specs& /*inputs*/) const override { return {TensorSpec::dense({}, uint8)}; }
  std::shared_ptr<Fault> fault;
};

struct TripwireKernel : Kernel {
  TripwireKernel(const Tripwire& op, const Signature& /*signature*/) : fault(op.fault) {}
  void run(const Launch& /*launch*/) const override {
    if (nn::current_replica().index() == fault->victim && --fault->passes == 0) fault->action();
  }
  std::shared_ptr<Fault> fault;
};
const KernelFor<Tripwire, TripwireKernel> on_cpu(DeviceType::cpu), on_gpu(DeviceType::cuda);

constexpr int tripwires = 6;  // The number of tripwires in one step.
constexpr std::int64_t few_samples = 6;

struct Subject {
  Subject() {
    set_seed(1);
    const nn::Lambda wire([fault = fault](const Tensor& x) {
      dispatch(Tripwire(fault), {});
      const Tensor y = x.detach();
      attach_gradient("tripwire", {&x, 1}, {&y, 1}, [fault](const Tensors& g) {
        dispatch(Tripwire(fault), {});
        return g;
      });
      return y;
    });
    model = {nn::Dense(4, {.use_bias = false, .dtype = float64}),
             wire,
             nn::BatchNorm({.dtype = float64}),
             wire,
             nn::Dense(3, {.dtype = float64}),
             wire};
    batch = {host_normal({few_samples, 2}), host_labels({few_samples}, 3)};
  }

  /// Uses small buckets, so that some collectives are running when a fault occurs.
  nn::Trainer trainer(int replicas, Execution execution = Execution::recorded,
                      std::chrono::duration<double> timeout = 10min) {
    strategy =
        distributed::MirroredStrategy({.replicas = replicas, .timeout = timeout, .bucket_size = Bytes(32)});
    return {model, adam, nn::cross_entropy, {.strategy = strategy, .compile = {.execution = execution}}};
  }

  void arm(int victim, int passes, std::function<void()> action) const {
    fault->victim = victim;
    fault->passes = passes;
    fault->action = std::move(action);
  }

  data::Batch with_bad_label(std::int64_t sample) const {
    const Tensor labels = Tensor(batch.targets).clone();
    labels[sample].fill(9);
    return {batch.inputs, labels};
  }

  std::shared_ptr<Fault> fault = std::make_shared<Fault>();
  nn::Sequential model;
  nn::Adam adam{{.learning_rate = 0.1, .epsilon = 1e-3}};
  data::Batch batch;
  nn::Strategy strategy;
};

/// Blocks every caller of wait() until this object goes out of scope.
struct Gate {
  std::function<void()> wait() const {
    return [opened = opened] { opened.wait(); };
  }
  std::promise<void> key;
  std::shared_future<void> opened = key.get_future();
};

class Failures : public testing::Test {
 protected:
  void SetUp() override {
    NEEDS_REPLICAS(3);
    Subject run;
    const nn::Trainer trainer = run.trainer(1);
    run.model.summary(run.batch.inputs);
    for (int step = 0; step <= 3; ++step, trainer.train_on_batch(run.batch))
      undisturbed.push_back(all_weights(run.model));
  }

  testing::AssertionResult is_after(int steps, const Subject& run) const {
    return near(all_weights(run.model), undisturbed[steps], rounding);
  }

  /// Runs a step that succeeds, then `failing`, then another step that succeeds.
  void expect_recovery(Subject& run, const nn::Trainer& trainer, const std::function<void()>& failing) const {
    trainer.train_on_batch(run.batch);
    failing();
    EXPECT_TRUE(is_after(1, run));
    trainer.train_on_batch(run.batch);
    EXPECT_TRUE(is_after(2, run));
    EXPECT_TRUE(all_alike(run.strategy, run.model));
  }

  std::vector<Values> undisturbed;
};

TEST_F(Failures, AnErrorKeepsItsTypeAndNamesTheReplica) {
  Subject run;
  const nn::Trainer trainer = run.trainer(3);
  expect_recovery(run, trainer, [&] {
    run.arm(1, tripwires, [] { throw ShapeError("made up"); });
    EXPECT_ERROR(trainer.train_on_batch(run.batch), ShapeError, "made up", "on replica 1");
  });
}

TEST_F(Failures, AForeignExceptionIsNestedInAReplicaError) {
  try {
    mirrored(3).run([](const Replica& replica) {
      if (replica.index() == 2) throw std::out_of_range("mine");
      replica.barrier();
    });
    FAIL();
  } catch (const ReplicaError& error) {
    EXPECT_EQ(error.replica(), 2);
    EXPECT_TRUE(contains(error.what(), {"mine", "on replica 2"}));
    EXPECT_THROW(std::rethrow_if_nested(error), std::out_of_range);
  }
}

TEST_F(Failures, ABadLabelOnOneReplicaStopsTheUpdateOfAll) {
  Subject run;
  const nn::Trainer trainer = run.trainer(3);
  expect_recovery(run, trainer, [&] {
    EXPECT_ERROR(trainer.train_on_batch(run.with_bad_label(5)), IndexError, "label 9", "on replica 2");
  });
}

TEST_F(Failures, OneReplicaRunsOutOfMemory) {
  const nn::Strategy three = mirrored(3);
  memory::set_limit(64_MiB);
  EXPECT_ERROR(
      three.run([](const Replica& replica) { replica.sum(zeros({replica.index() == 1 ? 1 << 26 : 1})); }),
      OutOfMemory, "on replica 1");
}

TEST_F(Failures, ReplicasThatPartWaysAreToldWhere) {
  const nn::Strategy three = mirrored(3);
  EXPECT_ERROR(three.run([](const Replica& r) { r.sum(ones({r.index() == 2 ? 4 : 3})); }), ReplicaError,
               "replica 2", "all_reduce of float32 [4]", "all_reduce of float32 [3]");
  const auto only_the_second = [](const Replica& r) {
    if (r.index() == 1) r.barrier();
  };
  EXPECT_ERROR(three.run(only_the_second), ReplicaError, "replica 1", "a barrier", "the end of its work");
  const Tensors weights{ones({2}, {.requires_grad = true}), ones({2}, {.requires_grad = true})};
  EXPECT_ERROR(three.run([&](const Replica& r) { sum(weights[r.index() % 2]).backward(); }), ReplicaError,
               "gradients");
}

TEST_F(Failures, TrainingGoesOnWhileAStalledReplicaIsStillAway) {
  Subject run;
  const nn::Trainer trainer = run.trainer(3, Execution::eager, 3s);
  const Gate gate;
  expect_recovery(run, trainer, [&] {
    run.arm(0, 5, gate.wait());
    EXPECT_ERROR(trainer.train_on_batch(run.batch), ReplicaError, "replica 0", "has stalled", "3 s");
  });
}

std::int64_t threads_in_process() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

/// Waits, because an abandoned thread exits some time after it wakes up.
bool comes_true(const std::function<bool()>& condition) {
  for (int i = 0; i < 6000 && !condition(); ++i) std::this_thread::sleep_for(10ms);
  return condition();
}

/// Runs one step with a fault injected. Returns false if the fault did not trigger and the step completed.
bool step_with_a_fault(Subject& run, int replicas, Execution execution, const nn::Trainer& trainer,
                       std::mt19937& random) {
  const auto below = [&](std::int64_t limit) { return static_cast<int>(random() % limit); };
  const int victim = below(replicas), passes = 1 + below(tripwires), kind = below(20);
  const Gate gate;
  try {
    if (kind == 0) {
      run.arm(victim, passes, gate.wait());
      const nn::Strategy patient = run.strategy;
      const nn::Trainer impatient = run.trainer(replicas, execution, 200ms);
      run.strategy = patient;
      impatient.train_on_batch(run.batch);
    } else if (kind < 5) {
      trainer.train_on_batch(run.with_bad_label(below(few_samples)));
    } else {
      run.arm(victim, passes, [kind] {
        if (kind < 10) throw ValueError("made up");
        if (kind < 15) throw std::bad_alloc();
        empty({std::int64_t{1} << 50});
      });
      trainer.train_on_batch(run.batch);
    }
  } catch (const Error& error) {
    EXPECT_TRUE(contains(error.what(), {kind < 5 ? "replica " : "replica " + std::to_string(victim)}));
    run.fault->passes = -1;
    return true;
  }
  return false;
}

TEST_F(Failures, TwoHundredSeededFaultsGiveNoHangAndNoLeak) {
  const std::int64_t threads = threads_in_process();
  Subject warm;  // Keeps the compiled kernels alive.
  const std::array keepers{warm.trainer(2), warm.trainer(3)};
  for (const nn::Trainer& keeper : keepers) keeper.train_on_batch(warm.batch);
  memory::release_cache();  // Free idle arenas now, as running out of memory would free them later.
  const std::size_t bytes = live_bytes();

  for (int seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    {
      std::mt19937 random(seed);
      const int replicas = 2 + seed % 2, before = seed / 2 % 3;
      const Execution execution = seed / 6 % 2 == 0 ? Execution::recorded : Execution::eager;
      Subject run;
      run.model.summary(run.batch.inputs);
      const nn::Trainer trainer = run.trainer(replicas, execution);
      for (int step = 0; step < before; ++step) trainer.train_on_batch(run.batch);
      EXPECT_TRUE(step_with_a_fault(run, replicas, execution, trainer, random));
      EXPECT_TRUE(is_after(before, run));
      trainer.train_on_batch(run.batch);
      EXPECT_TRUE(is_after(before + 1, run));
      EXPECT_TRUE(all_alike(run.strategy, run.model));
    }
    EXPECT_TRUE(comes_true([&] { return live_bytes() == bytes; })) << live_bytes() - bytes << " bytes";
  }
  EXPECT_TRUE(comes_true([&] { return threads_in_process() <= threads + 5 * thread_count(); }));
}

}  // namespace
}  // namespace tare::test
