#include "index/lookup.h"

#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include "autograd/node.h"
#include "autograd/rows.h"
#include "index/op.h"
#include "replica/split.h"
#include "tensor/axes.h"
#include "tensor/impl.h"

namespace tare {
namespace {

Tensor rows_at(std::string_view op, std::string_view what, const Tensor& table, const Tensor& positions) {
  const std::int64_t width = table.shape()[1];
  Gather gather(op, {{1, table.shape()[0], width}, positions.elements(), false, false},
                join(positions.shape(), {width}));
  gather.what = what;
  gather.of_positions = AxisMap::kept(positions.rank());
  return dispatch(gather, {table, positions})[0];
}

/// Builds a dense gradient for second derivatives, since a sparse gradient cannot be differentiated.
Tensor summed_rows(const Shape& table, const Tensor& rows, const Tensor& values) {
  const Tensor total = add_sparse(zeros(table, like(values)), sparse_gradient(values, rows));
  return note_gradient("embedding", values, total, [rows = Saved(rows)](const Tensor& g) {
    return look_up_rows(g, rows.get(), rows.get() >= 0, false);
  });
}

}  // namespace

Tensor look_up_rows(const Tensor& table, const Tensor& ids, const Tensor& real, bool sparse) {
  require_integers("embedding", "ids", ids.dtype());
  const auto where_real = [&](std::int64_t otherwise) {
    return real.defined() ? where(real, ids.to(int64), otherwise) : ids.to(int64);
  };
  const Tensor y = rows_at("embedding", "id", table, where_real(0));
  if (needs_grad(table)) {
    const NotCompared only_for_the_gradient;
    note_gradient("embedding", table, y,
                  [shape = table.shape(), rows = Saved(flatten(where_real(-1))), sparse](const Tensor& g) {
                    const Tensor values = reshape(g, {rows.get().elements(), shape[1]});
                    if (creates_graph()) return summed_rows(shape, rows.get(), values);
                    return sparse_gradient(values, sparse ? rows.get().clone() : rows.get());
                  });
    // Adding the rows into the existing gradient saves a second full-size gradient when the table is tied to
    // another layer.
    TensorImpl::of(y).node->adds_rows = !sparse || !TensorImpl::of(table).is_variable;
  }
  return real.defined() ? where(expand_dims(real, -1), y, 0) : y;
}

void require_below(std::string_view op, std::string_view what, const Tensor& values, std::int64_t limit) {
  const AxesIgnored axes_ignored;
  rows_at(op, what, zeros({limit, 1}, {uint8, values.device()}), values);
}

}  // namespace tare
