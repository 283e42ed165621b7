// The rules for a batch that is split among replicas or micro-batches. Anything that would make the result
// differ from that of the whole batch throws an error.
#pragma once

#include <tare/core/error.h>

#include "tensor/axes.h"
#include "tensor/split.h"

namespace tare {

class MicroBatches;
class WholeBatch;

/// Thrown when splitting the batch would change the result. A Trainer catches it, and throws a plain
/// ValueError to the user.
class SplitError : public ValueError {
 public:
  explicit SplitError(std::string_view why);
};

/// Enforces those rules on one thread. A Trainer's step installs a modified copy of the active Split.
class Split final : public BatchSplit {
 public:
  static Split* active() { return static_cast<Split*>(this_thread.split); }

  void note_op(const Op& op, const Tensors& inputs, const Tensors& outputs) override;
  void note_mixing(std::string_view op, const Tensor& x) override;
  void note_new_tensor(const Tensor& made, std::uint64_t digest) override;
  RandomKey random_key(RandomKey (*draw)()) override;
  std::unique_ptr<GradientHook> start_backward() override;
  Tensor whole_gradient(const Tensor& output, const Tensor& x, const Tensor& own) override;

  /// Returns whether ops must give the result that they would give for the whole batch. That is false in
  /// backward functions, which combine the shards themselves.
  bool looks_across_shards() const { return !is_within_shard && !this_thread.ignores_axes; }
  /// Returns the whole batch that the running ops are compared with, or null.
  WholeBatch* comparison() const { return looks_across_shards() && compares ? whole_batch : nullptr; }
  /// Returns the samples that this thread is working on.
  Shard shard() const;

  MicroBatches* micro_batches = nullptr;
  WholeBatch* whole_batch = nullptr;  ///< Set only during the forward pass of a Trainer's step.
  bool has_whole_batch = false;  ///< The forward pass is being traced on all samples, to fill `whole_batch`.
  bool is_within_shard = false;
  bool compares = true;
};

/// Sets one flag of the active Split, if there is one, until the end of the scope.
template <bool Split::* member>
class SplitFlag {
 public:
  explicit SplitFlag(bool value) {
    if (Split* split = Split::active()) scoped_.emplace(split->*member, value);
  }

 private:
  std::optional<Scoped<bool>> scoped_;
};

/// Inside this scope, reductions cover only the shard, and mixing samples is allowed. It is for code that
/// combines the shards' results itself.
struct WithinShard : SplitFlag<&Split::is_within_shard> {
  explicit WithinShard(bool on = true) : SplitFlag(on) {}
};

/// Turns off the comparison with the whole batch, for the library's own ops and numbers that legitimately
/// depend on the size of the shard.
struct NotCompared : SplitFlag<&Split::compares> {
  NotCompared() : SplitFlag(false) {}
};

/// Returns the active Split's comparison(), or null if the batch is not split.
inline WholeBatch* active_comparison() {
  return Split::active() != nullptr ? Split::active()->comparison() : nullptr;
}

[[noreturn]] void refuse_mixing(std::string_view op, const Tensor& x);

}  // namespace tare
