// Lookups in an embedding table that is sharded across replicas. Each replica asks every other for the
// distinct rows that it needs from that replica's part, and copies the replies to the positions of its ids.
// In the backward pass, it sums the gradients of each distinct row and sends them to the row's owner.
//
// Buffers have a fixed capacity, but only their filled part is sent. The hosts must therefore know the
// counts, so each host waits for its device once in a lookup.
#include "replicas/sharded_lookup.h"

#include <tare/ops/assemble.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/sort.h>
#include <tare/ops/view.h>

#include <cmath>

#include "autograd/node.h"
#include "index/lookup.h"
#include "replica/collectives.h"
#include "replica/samples.h"
#include "replicas/routing.h"
#include "tasks/cpu.h"
#include "tensor/axes.h"

namespace tare {
namespace {

const TasksOnCpu<RowKeys, PartStarts, RowRequests> routing_kernels;

/// Returns a bound on the number of distinct rows that `ids` ids can request from one part. Rows are assigned
/// to parts by a hash, so by Chernoff's bound a set of ids exceeds it with a probability below e^-40.
/// Exceeding it is reported as an IndexError.
std::int64_t capacity_for(std::int64_t ids, const RowMap& map) {
  const double mean = static_cast<double>(ids) / static_cast<double>(map.parts);
  const auto bound = static_cast<std::int64_t>(std::ceil(mean + 9 * std::sqrt(mean) + 27));
  return std::max<std::int64_t>(std::min({bound, ids, map.part_rows()}), 1);
}

struct Route {
  Tensor requests;  ///< [parts, capacity]: the rows wanted from each part, padded with -1.
  Tensor slots;     ///< For each id, the position of its request, or -1.
  Tensor counts;    ///< The numbers of requests sent and received, for exchange_rows().
};

Route route(const Tensor& ids, const Tensor& real, const RowMap& map) {
  const std::int64_t count = ids.elements();
  const std::int64_t capacity =
      capacity_for(std::ranges::max(this_replica()->exchange("a sharded lookup", count)), map);
  const RoutingStep step{{}, map, count};
  const Tensor wanted = flatten(real.defined() ? where(real, ids.to(int64), 0) : ids.to(int64));
  Tensor keys = dispatch(PerTask(RowKeys{step}), {wanted})[0];
  if (real.defined()) keys = where(flatten(real), keys, map.parts * map.part_rows());

  const Tensor order = argsort(keys), sorted = take(keys, order);
  const Tensor previous = slice(concat({full({1}, -1, like(sorted)), sorted}), 0, {.stop = count});
  const Tensor distinct = cumsum((sorted != previous).to(int64), 0);
  const Tensor starts = dispatch(PerTask(PartStarts{step}), {sorted, distinct})[0];
  Route made{full({map.parts, capacity}, -1, like(keys)), empty({count}, like(keys)), {}};
  dispatch(PerTask(RowRequests{step, capacity}), {sorted, distinct, order, starts, made.requests},
           {made.requests, made.slots});

  const Tensor sent = minimum(slice(starts, 0, {.start = 1}) - slice(starts, 0, {.stop = -1}), capacity);
  made.counts = stack({sent, all_to_all(sent)}).to(Device::cpu());
  return made;
}

/// Exchanges rows between replicas. Table rows travel as replies, and their gradients travel the opposite
/// way.
Tensor sent_rows(const Tensor& rows, const Tensor& counts, bool is_reply) {
  const Tensor received =
      exchange_rows(is_reply ? "rows" : "gradients of rows", rows.detach(), counts, is_reply, 0);
  return note_gradient("embedding", rows, received, [is_reply, counts = Saved(counts)](const Tensor& g) {
    return sent_rows(g, counts.get(), !is_reply);
  });
}

Tensor exchanged_rows(const Tensor& part, std::int64_t rows, const Tensor& ids, const Tensor& real) {
  const AxesIgnored axes_ignored;
  const auto [requests, slots, counts] = route(ids, real, {rows, replica_count()});

  const Tensor asked = exchange_rows("ids", requests, counts, false, -1);
  const Tensor served = look_up_rows(part, asked, asked >= 0, true);
  const Tensor received = sent_rows(served, counts, true);
  const Tensor places = reshape(slots, ids.shape());
  return look_up_rows(reshape(received, {-1, part.shape()[1]}), places, places >= 0, false);
}

}  // namespace

Tensor look_up_sharded_rows(const Tensor& part, std::int64_t rows, const Tensor& ids, const Tensor& real) {
  if (replica_count() == 1) return look_up_rows(part, ids, real, true);
  require_integers("embedding", "ids", ids.dtype());
  const Tensor y = set_from_shard(exchanged_rows(part, rows, ids, real), is_from_shard(ids));
  return map_axes("embedding", ids, y, AxisMap::kept(ids.rank()));
}

}  // namespace tare
