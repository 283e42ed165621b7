// Sorting along one axis. Equal elements keep their order, and NaN comes last in either direction.
//
//   Tensor order = argsort(lengths, 0, {.descending = true});
//   auto [scores, classes] = topk(logits, 5);
#pragma once

#include <tare/core/tensor.h>

namespace tare {

struct SortOptions {
  bool descending = false;
};

TARE_API Tensor sort(const Tensor& x, int axis = -1, const SortOptions& options = {});
/// The int64 positions at which take_along_axis finds the sorted elements.
TARE_API Tensor argsort(const Tensor& x, int axis = -1, const SortOptions& options = {});

struct TopK {
  Tensor values, indices;
};

/// The first `k` of a descending sort, without the work of sorting the rest.
TARE_API TopK topk(const Tensor& x, std::int64_t k, int axis = -1);

}  // namespace tare
