// A tensor that was made outside the replicas is one handle with a copy on each. TensorImpl::of() gives a
// replica its own, so layers, optimizers and whatever a loss has captured need no placing.
//
// Copies are made when any replica first touches the tensor, for all at once, and last as long as it does.
// The replica on its device, the home, shares its memory. Replicas stay alike because each makes the same
// writes; after any other write, or a failure, the home's value is broadcast before the next run.
//
// Among ranks, each has the one copy. Weights and state take the chief's value on first use, and again after
// any rank has written to them.
//
// Plain host tensors, such as a data set, are not copied. Replicas may only read those.
#pragma once

#include <tare/core/tensor.h>

#include <unordered_map>

namespace tare {

struct Mirror;
class Ranks;
class Storage;

class Mirrors {
 public:
  Mirrors(std::vector<Device> devices, std::uint64_t first_id, Ranks& ranks);
  ~Mirrors();
  Mirrors(const Mirrors&) = delete;
  Mirrors& operator=(const Mirrors&) = delete;

  // For the thread of a replica, which is named by its seat.

  /// Its copy of `source`, or null if that needs none.
  const std::shared_ptr<TensorImpl>* copy_of(const std::shared_ptr<TensorImpl>& source, int replica);
  /// At the start of a run. It is a collective if anything is out of date.
  void catch_up(int replica) const;
  /// At its end, among ranks: whether all have made the same writes.
  void compare_writes();
  /// For a variable that is the replica's alone, so that a failure clears its gradient like the others.
  void note_own_variable(const Tensor& x, int replica);

  // For the thread that starts a run, while the replicas rest.

  void before_run();
  void after_run(bool succeeded);
  /// Frees the copies of a replica that will not run again.
  void release(int replica);

 private:
  using Blocks = std::vector<std::shared_ptr<Storage>>;

  std::shared_ptr<Mirror> find_or_make(const std::shared_ptr<TensorImpl>& source);
  std::shared_ptr<Mirror> make(const std::shared_ptr<TensorImpl>& source);
  /// Tensors that share memory have copies that do.
  Blocks blocks_for(const std::shared_ptr<Storage>& source);
  std::vector<std::shared_ptr<Mirror>> living();
  /// Makes all ranks find the same ones to be behind.
  void agree_on_changes();
  /// For a rehearsal, which makes none.
  const std::shared_ptr<TensorImpl>* imagined_copy_of(const std::shared_ptr<TensorImpl>& source, int replica);

  std::vector<Device> devices_;
  std::uint64_t first_id_;
  Ranks& ranks_;
  std::int64_t made_ = 0;
  bool ranks_wrote_alike_ = true;
  std::vector<std::weak_ptr<Mirror>> all_;  // Their sources own them.
  std::vector<std::shared_ptr<Mirror>> behind_;
  /// For each replica, so that it needs no lock.
  std::vector<std::unordered_map<const TensorImpl*, std::weak_ptr<Mirror>>> seen_;
  std::vector<std::unordered_map<const TensorImpl*, std::weak_ptr<TensorImpl>>> own_variables_;
};

/// Makes the copies of `x` now, if it needs any, rather than in the middle of a commit.
void mirror_now(const Tensor& x);
void forget_copies(TensorImpl& source);

}  // namespace tare
