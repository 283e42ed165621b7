// Selecting by a mask. The result is called a selection, and its number of rows depends on the mask's values.
//
//   Tensor loss = mean(square(boolean_mask(boxes - targets, is_object)));
//
// In eager code, a selection has its true size. In a compiled step or on a replica, shapes cannot depend on
// values. There, a selection has a fixed capacity that is enough for any mask, and carries a count of the
// rows in use. The same code works in both cases, because reductions, losses, sorting and indexing ignore the
// unused rows. These rules apply to a selection that has a capacity:
//
// - `shape()[0]` is the capacity. Use row_count() for the number of selected rows.
// - If nothing is selected, mean(), max() and min() give 0. (In eager code they give NaN or throw.)
// - Combining two selections row by row throws an IndexError unless their counts are equal on each replica.
// - A function that the unused rows would affect, such as concat() of two selections, throws a ValueError.
// - When a compiled function returns a selection, it waits for the device and trims it to its true size.
//
// Each replica selects among its own samples, and sums and means cover all replicas. Other functions that
// work across the rows throw an error there. A row's position on a replica differs from its position on a
// single device, so the row also gets different random numbers.
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// Returns the entries of `x` where the bool tensor `mask` is true, like NumPy's `x[mask]`. The shape of
/// `mask` must equal the leading axes of `x`, and those axes become one axis in the result. Padding is never
/// selected.
TARE_API Tensor boolean_mask(const Tensor& x, const Tensor& mask);
/// Broadcasts `x` and `mask` together, and returns a vector of the elements where `mask` is true.
TARE_API Tensor masked_select(const Tensor& x, const Tensor& mask);
/// Returns the indices of the non-zero elements in row-major order, as an int64 tensor of shape
/// [count, rank]. It throws an error for a batch that is split among replicas, since each would number its
/// samples from 0.
TARE_API Tensor nonzero(const Tensor& x);

/// Returns the number of rows that are in use, as an int64 scalar. Use it for a selection in a compiled step
/// or on a replica, where `x.shape()[0]` is the capacity.
TARE_API Tensor row_count(const Tensor& x);

}  // namespace tare
