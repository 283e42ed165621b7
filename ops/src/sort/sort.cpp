// sort(), argsort() and topk(), all built on Argsort.
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/sort.h>
#include <tare/ops/view.h>
#include <cmath>

#include "autograd/node.h"
#include "autograd/subview.h"
#include "sequence/padding.h"
#include "sort/op.h"
#include "tensor/axes.h"

namespace tare {
namespace {

/// Returns the indices of the first `wanted` elements in sorted order, or of all elements.
Tensor order_of(std::string_view op, const Tensor& x, int axis, bool descending,
                std::optional<std::int64_t> wanted = {}) {
  axis = checked_axis(op, axis, x.shape());
  // The padding is filled with a value that sorts last. The sort is stable, so the padding stays at the end.
  const std::optional<PaddedAxis> padded = padding_along(op, x, axis);
  const Scalar last = descending               ? lowest_of(x.dtype())
                      : is_floating(x.dtype()) ? NAN
                                               : highest_of(x.dtype());
  const Tensor keys = padded ? masked_along(x.detach(), axis, last).values : x.detach();
  const Argsort sorting(op, wanted.value_or(x.shape()[axis]), descending);
  Tensor order = swapaxes(dispatch(sorting, {swapaxes(keys, axis, -1)})[0], axis, -1).contiguous();
  if (!padded) return order;
  return with_padding(order, axis, *padded, wanted ? minimum(padded->lengths, *wanted) : padded->lengths);
}

}  // namespace

Tensor argsort(const Tensor& x, int axis, const SortOptions& options) {
  return order_of("argsort", x, axis, options.descending);
}

Tensor sort(const Tensor& x, int axis, const SortOptions& options) {
  const Tensor order = order_of("sort", x, axis, options.descending);
  const Tensor values = masked_along(x.detach(), checked_axis("sort", axis, x.shape()), std::nullopt).values;
  // argsort inverts the permutation. A scatter would too, but a GPU would process a row's indices one by one.
  return note_gradient("sort", x, take_along_axis(values, order, axis),
                       [axis, saved = Saved(order)](const Tensor& g) {
                         return take_along_axis(g, argsort(saved.get(), axis), axis);
                       });
}

TopK topk(const Tensor& x, std::int64_t k, int axis) {
  const std::int64_t extent = x.shape()[checked_axis("topk", axis, x.shape())];
  if (k < 0 || k > extent) {
    fail<ValueError>("topk: got a k of {}, expected 0 to {} for axis {} of {}", k, extent, axis, x.shape());
  }
  const Tensor indices = order_of("topk", x, axis, true, k);
  return {take_along_axis(x, indices, axis), indices};
}

}  // namespace tare
