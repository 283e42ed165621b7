// Where training runs: by default on one device, or with a strategy from tare::distributed on several.
// Trainer takes one as an option. In a loop of your own, run() calls a function on every replica:
//
//   Tensors losses = strategy.run([&](const nn::Replica& replica) {
//     nn::Training training;
//     Tensor loss = mean(cross_entropy(model(replica.shard(images)), replica.shard(labels)));
//     loss.backward();
//     adam.step(model);
//     return loss;
//   });
//
// There, sums and means over the samples cover the whole batch, and backward() gives every replica the whole
// gradient. See docs/guide/distributed.md.
#pragma once

#include <tare/data/dataset.h>

#include <functional>
#include <memory>

namespace tare::nn {

/// The one that the calling thread is. All replicas must call sum(), gather(), broadcast() and barrier()
/// alike. Gradients flow through them.
class TARE_API Replica {
 public:
  int index() const;
  int count() const;
  Device device() const;

  /// This replica's samples of a whole batch, on its device. They may be none.
  Tensor shard(const Tensor& whole) const;
  data::Batch shard(const data::Batch& whole) const;
  /// The samples on all replicas together, of the batch that `shard` is a part of.
  std::int64_t batch_size(const Tensor& shard) const;

  /// Element by element, over all replicas.
  Tensor sum(const Tensor& x) const;
  /// Those of all replicas, joined along the first axis. So it undoes shard().
  Tensor gather(const Tensor& x) const;
  /// That of the replica `from`.
  Tensor broadcast(const Tensor& x, int from = 0) const;
  /// Waits until all replicas, and their devices, have come here.
  void barrier() const;
};

/// For a layer or a loss. Outside a strategy there is just one.
inline Replica current_replica() { return {}; }

enum class Reduction : std::uint8_t { sum, mean, concat };

/// A handle. Calls from several threads take turns.
class TARE_API Strategy {
 public:
  /// One replica, which is the calling thread with the default device.
  Strategy();

  /// In all processes together.
  int replicas() const;
  /// One for each replica in this process.
  std::vector<Device> devices() const;
  /// Of this process, among those that share the work.
  int rank() const;
  /// Whether this is the one process that is to print and log.
  bool is_chief() const { return rank() == 0; }

  /// Calls `work(replica)` on every replica at once, waits for them and their devices, and returns a vector
  /// of the results, if any, of those in this process. If one fails, all stop, and its error is thrown here.
  ///
  /// A replica that has stalled is left behind. Should it wake, its next op ends it; until then, what `work`
  /// refers to must stay alive.
  template <std::invocable<const Replica&> Work>
  auto run(Work work) const {
    using Result = std::decay_t<std::invoke_result_t<Work, const Replica&>>;
    if constexpr (std::is_void_v<Result>) {
      run_all(std::move(work));
    } else {
      const auto slots = std::make_shared<std::vector<std::optional<Result>>>(devices().size());
      run_all([slots, first = rank(), work = std::move(work)](const Replica& replica) {
        (*slots)[replica.index() - first] = work(replica);
      });
      std::vector<Result> results;
      for (std::optional<Result>& slot : *slots) results.push_back(std::move(*slot));
      return results;
    }
  }

  /// Joins the results of run(), those of other processes too, into one tensor on the host.
  Tensor reduce(Reduction how, const Tensors& results) const;

  class Runner;

 protected:
  explicit Strategy(std::shared_ptr<Runner> runner) : runner_(std::move(runner)) {}

 private:
  void run_all(std::function<void(const Replica&)> work) const;

  std::shared_ptr<Runner> runner_;
};

}  // namespace tare::nn
