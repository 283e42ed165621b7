// Stable sorting along one axis: equal elements keep their order.
//
//   Tensor order = argsort(lengths, 0, {.descending = true});
//   auto [scores, classes] = topk(logits, 5);
//
// NaN always comes last, even in a descending sort and in topk(), although argmax() treats it as the largest
// value. Along the time axis of a padded batch, each sequence is sorted by itself and its padding stays last.
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// Options of sort() and argsort().
struct SortOptions {
  bool descending = false;  ///< If true, the largest element comes first.
};

/// Returns the elements of `x` sorted along `axis`.
TARE_API Tensor sort(const Tensor& x, int axis = -1, const SortOptions& options = {});
/// Returns the int64 indices that sort `x` along `axis`. Passing them to take_along_axis() gives the sorted
/// elements.
TARE_API Tensor argsort(const Tensor& x, int axis = -1, const SortOptions& options = {});

/// The result of topk(): the largest elements, and their int64 indices.
struct TopK {
  Tensor values, indices;
};

/// Returns the `k` largest elements along `axis`, in descending order, with their indices. For a small `k`,
/// it is faster than a full sort.
TARE_API TopK topk(const Tensor& x, std::int64_t k, int axis = -1);

}  // namespace tare
