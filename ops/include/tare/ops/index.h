// Gather and scatter: reading and writing at indices given by an integer tensor. Negative indices count from
// the end.
//
//   take(table, ids);                    // rows of a table: table[ids]
//   take_along_axis(scores, best, -1);   // from each row, the elements that the same row of `best` lists
//
// An index that is out of range throws an IndexError. The CPU throws at once, and a GPU throws the next time
// that a value is read back from it.
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// Returns the entries of `x` at `indices` along `axis`. In the result, the axes of `indices` replace `axis`.
///
/// Taking along the time axis of a padded batch returns those time steps without lengths, and a negative
/// index counts from each sequence's own end. Taking a vector of indices along the batch axis keeps the
/// lengths of the chosen sequences.
TARE_API Tensor take(const Tensor& x, const Tensor& indices, int axis = 0);

/// Picks one element of `x` for each element of `indices`, like `torch.gather`. For axis 1,
/// `result[i][j] = x[i][indices[i][j]]`. Both tensors have the same number of axes, and on every axis except
/// `axis`, `indices` broadcasts to the shape of `x`.
TARE_API Tensor take_along_axis(const Tensor& x, const Tensor& indices, int axis);

/// Returns a copy of `x` with `values` written at `indices`. For axis 1,
/// `result[i][indices[i][j]] = values[i][j]`. If an index occurs more than once, the last value wins.
TARE_API Tensor scatter(const Tensor& x, const Tensor& indices, const Tensor& values, int axis);
/// Returns a copy of `x` with `values` added at `indices`. For axis 1,
/// `result[i][indices[i][j]] += values[i][j]`. Values with the same index are added in order.
TARE_API Tensor scatter_add(const Tensor& x, const Tensor& indices, const Tensor& values, int axis);

/// Returns the one-hot encoding of `labels`, with a new last axis of `classes` elements. A negative label is
/// out of range.
TARE_API Tensor one_hot(const Tensor& labels, std::int64_t classes, DType dtype = float32);

/// Options of arange().
struct ArangeOptions {
  /// The default is int64 if all arguments are integers, and otherwise float32 (NumPy uses float64).
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};  ///< The default is default_device().
};

/// Returns the vector `start`, `start + step` and so on, up to but not including `stop`.
TARE_API Tensor arange(Scalar start, Scalar stop, Scalar step = 1, const ArangeOptions& options = {});
/// Returns the vector 0, 1, 2 and so on, up to but not including `stop`.
TARE_API Tensor arange(Scalar stop, const ArangeOptions& options = {});

}  // namespace tare
