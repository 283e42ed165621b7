// Copies samples into a batch, and out of a batch.
#pragma once

#include "pipeline/row_copies.h"

namespace tare::data {

/// A batch that is being filled. The first sample decides the fields. Each sample is copied only once,
/// straight to its final row.
class Assembly {
 public:
  Assembly(std::int64_t rows, std::shared_ptr<PinnedPool> pinned) : rows_(rows), pinned_(std::move(pinned)) {}

  void put(std::int64_t row, const Element& sample);
  /// Copies the picked rows of the tensors in `all`, which may have any strides.
  void put(std::span<const Pick> picks, const Element& all);
  /// Reads the picks from each reader as a batch, and stores what `combine` makes of those batches. If the
  /// picks cover every row, the result is used without another copy. `keeps_tensors` promises that `combine`
  /// only rearranges fields, so the readers may write straight into pinned memory.
  void put(std::span<const Pick> picks, std::span<const Reader> readers,
           const std::function<Element(std::span<const Element>)>& combine, bool keeps_tensors);
  /// Returns the batch. Call it after every row has been put.
  Element finish();

 private:
  /// Allocates the batch on the first call, and checks that `given` matches it. The tensors of `given` have
  /// `leading` extra axes before the axes of a sample.
  void admit(const Element& given, int leading);

  std::int64_t rows_;
  std::shared_ptr<PinnedPool> pinned_;
  Batch batch_;
  RowCopies copies_;
  std::optional<Origin> first_;
};

/// Returns an uninitialised tensor for a batch. It uses the `pinned` pool if there is one, the pool has room,
/// and the tensor is large enough to benefit.
Tensor batch_tensor(const Shape& shape, const TensorOptions& options,
                    const std::shared_ptr<PinnedPool>& pinned);

/// Writes a contiguous `value` at the start of a row of `batch`.
void write_row(const Tensor& batch, std::int64_t row, const Tensor& value);

/// Returns a copy of one row of each tensor, without its padding, because a single sample carries no lengths.
Sample sample_at(const Batch& all, std::int64_t position);

/// Returns the field `name`, or an undefined tensor. It tries index `place` first, because a search for every
/// field would be slow in a table with many columns.
Tensor field_near(const Fields& fields, std::size_t place, const std::string& name);

/// Returns whether both batches have the same field names and types, and `fits` accepts each pair of tensors.
bool is_alike(const Batch& a, const Batch& b, const std::function<bool(const Tensor&, const Tensor&)>& fits);

}  // namespace tare::data
