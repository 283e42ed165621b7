// Strategy and Replica, and the default strategy with a single replica.
#include <tare/nn/strategy.h>
#include <tare/ops/assemble.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>

#include "base/fail.h"
#include "base/thread_state.h"
#include "replica/collectives.h"
#include "replica/context.h"
#include "replica/rank_tensors.h"
#include "replica/samples.h"
#include "replica/whole_batch.h"
#include "replicas/across.h"
#include "step/strategy_runner.h"
#include "tensor/tracer.h"

namespace tare::nn {
namespace {

class OneReplica final : public Strategy::Runner {
 public:
  explicit OneReplica(std::optional<Device> device) : device_(device) {}

  std::vector<Device> devices() const override { return {device_ ? *device_ : default_device()}; }

  void run(std::function<void()> work, Wait wait) override {
    if (this_replica() != nullptr)
      fail<ValueError>(
          "a Trainer or a strategy was run by a replica of another strategy, and strategies cannot be "
          "nested; pass the outer strategy in TrainerOptions::strategy instead");
    const Scoped here(this_thread.device, device_ ? device_ : this_thread.device);
    work();
    if (wait == Wait::for_devices && current_mode() == Mode::eager) synchronize();
  }

 private:
  std::optional<Device> device_;
};

/// Code that asks which replica it is on handles the split itself, so it is not compared with a whole-batch
/// trace.
void note_replica_code() {
  if (!is_split() || Split::active()->whole_batch == nullptr) return;
  Split::active()->whole_batch->is_for_replicas = true;
  if (Split::active()->has_whole_batch) throw RecordingError("the step is written for replicas");
}

}  // namespace

std::shared_ptr<Strategy::Runner> one_replica(std::optional<Device> device) {
  return std::make_shared<OneReplica>(device);
}

void require_outermost() {
  if (this_replica() != nullptr) fail<ValueError>("a Trainer or a strategy was run by a replica");
  if (current_mode() != Mode::eager) {
    fail<ValueError>(
        "a strategy was run inside compile() or ShapesOnly; call the compiled function inside run() instead");
  }
}

void require_timeout(std::string_view strategy, std::chrono::duration<double> timeout) {
  if (!(timeout.count() > 0))
    fail<ValueError>("{}: got a timeout of {} s, expected one above 0", strategy, timeout.count());
}

Strategy::Strategy() : runner_(one_replica()) {}

int Strategy::replicas() const { return static_cast<int>(devices().size()) * runner_->ranks().count(); }
std::vector<Device> Strategy::devices() const { return runner_->devices(); }
int Strategy::rank() const { return runner_->ranks().index(); }

void Strategy::run_all(std::function<void(const Replica&)> work) const {
  runner_->run([work = std::move(work)] { work(current_replica()); }, Runner::Wait::for_devices);
}

Tensor Strategy::reduce(Reduction how, const Tensors& results) const {
  if (results.size() != devices().size())
    fail<ValueError>("reduce: got {} tensors, expected one for each of {} replicas", results.size(),
                     devices().size());
  Tensors parts;
  for (const Tensor& result : results)
    std::ranges::copy(gather_tensors(runner_->ranks(), "reduce()", result), std::back_inserter(parts));
  if (how == Reduction::concat) return concat(parts);
  const Tensor all = stack(parts);
  return how == Reduction::sum ? tare::sum(all, 0) : mean(all, 0);
}

int Replica::index() const {
  note_replica_code();
  return this_replica() != nullptr ? this_replica()->index : 0;
}
int Replica::count() const {
  note_replica_code();
  return replica_count();
}
Device Replica::device() const { return default_device(); }

Tensor Replica::shard(const Tensor& whole) const {
  note_replica_code();
  return as_shard(own_samples(whole));
}

data::Batch Replica::shard(const data::Batch& whole) const {
  const auto part = [&](const Tensor& x) { return shard(x); };
  return {whole.inputs.map(part), whole.targets.map(part), whole.weights.map(part)};
}

std::int64_t Replica::batch_size(const Tensor& shard) const {
  if (shard.rank() == 0) fail<ShapeError>("batch_size: got a scalar, expected samples along a first axis");
  if (is_split() && Split::active()->whole_batch != nullptr) {  // All passes of a step must agree.
    const Shard own = Split::active()->shard();
    if (shard.shape()[0] == own.count) return own.total;
  }
  return total_over_replicas("batch_size()", shard.shape()[0]);
}

Tensor Replica::sum(const Tensor& x) const {
  note_replica_code();
  require_no_micro_batch("a replica's sum", x);
  return sum_over_replicas(x);
}

Tensor Replica::gather(const Tensor& x) const {
  if (labels_of(x).samples.axis != 0) note_replica_code();
  const NotCompared not_compared;
  if (!is_split() || !Split::active()->has_whole_batch) return gather_from_replicas(x);
  return set_from_shard(with_labels(x.clone(), {.padded = labels_of(x).padded}), false);
}

Tensor Replica::broadcast(const Tensor& x, int from) const {
  note_replica_code();
  return value_of_replica(from, x);
}

void Replica::barrier() const {
  tare::barrier();
  if (current_mode() == Mode::eager) synchronize();
}

}  // namespace tare::nn
