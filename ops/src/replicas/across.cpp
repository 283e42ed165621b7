#include "replicas/across.h"

#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include <numeric>

#include "autograd/node.h"
#include "base/fail.h"
#include "dispatch/elementwise.h"
#include "replica/collectives.h"
#include "replica/context.h"
#include "replica/samples.h"
#include "sequence/padding.h"
#include "tensor/axes.h"
#include "tensor/impl.h"

namespace tare {
namespace {

/// Sums `whole` over all replicas and returns this replica's rows (a reduce-scatter). This is the gradient of
/// a gather.
Tensor own_rows_of_sum(const Tensor& whole, const std::vector<std::int64_t>& rows) {
  const Tensor wide = whole.detach().to(compute_type(whole.dtype())).to(this_replica()->device());
  const Tensor parts =
      zeros(join({std::ssize(rows), std::ranges::max(rows)}, wide.shape().slice(1, wide.rank())), like(wide));
  for (std::int64_t replica = 0, first = 0; replica < std::ssize(rows); first += rows[replica++])
    slice(parts[replica], 0, {.stop = rows[replica]})
        .copy_from(slice(wide, 0, {first, first + rows[replica]}));
  const Tensor own = slice(reduce_scatter(parts), 0, {.stop = rows[this_replica()->index]});
  return note_gradient("gather", whole, own.to(whole.dtype()).to(whole.device()), gather_from_replicas);
}

}  // namespace

Tensor gather_from_replicas(const Tensor& x) {
  if (x.rank() == 0) fail<ShapeError>("gather: got a scalar, expected a first axis to join along");
  require_no_micro_batch("gather", x);
  if (this_replica() == nullptr) return x;
  Tensor whole = gather_rows(x.detach().to(this_replica()->device())).to(x.device());
  TensorImpl::of(whole).squashed_by = TensorImpl::of(x).squashed_by;
  require_batch_first("gather", x);
  with_labels(whole, {});
  if (x.lengths().defined()) attach_lengths(whole, gather_from_replicas(x.lengths()));
  if (!needs_grad(x)) return whole;
  return note_gradient("gather", x, whole,
                       [rows = this_replica()->exchange("a gathering's gradient", x.shape()[0])](
                           const Tensor& g) { return own_rows_of_sum(g, rows); });
}

Tensor value_of_replica(int root, const Tensor& x) {
  if (root < 0 || root >= replica_count())
    fail<ValueError>("broadcast: got the replica {}, expected 0 to {}", root, replica_count() - 1);
  require_no_micro_batch("broadcast", x);
  if (this_replica() == nullptr) return x;
  const Tensor value = sendable(x, x.dtype());
  broadcast_from(root, value);
  return note_gradient("broadcast", x, value.to(x.device()), [root](const Tensor& g) {
    // The sum stays in every replica's graph, because a second backward pass needs all replicas to take part
    // in it.
    return where(full({}, this_replica()->index == root, {boolean, g.device()}), sum_over_replicas(g), 0);
  });
}

}  // namespace tare
