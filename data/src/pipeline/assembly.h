// Copying samples into a batch, and out of one.
#pragma once

#include "pipeline/row_copies.h"

namespace tare::data {

/// A batch in the making. The first sample decides its fields, and each is copied once, to where it stays.
class Assembly {
 public:
  Assembly(std::int64_t rows, std::shared_ptr<PinnedPool> pinned) : rows_(rows), pinned_(std::move(pinned)) {}

  void put(std::int64_t row, const Element& sample);
  /// Entries of the tensors in `all`, which may have any strides.
  void put(std::span<const Pick> picks, const Element& all);
  /// What `combine` makes of one batch from each reader. If those are all the rows, they are not copied
  /// again. `keeps_tensors` says that it only rearranges fields, so that the readers may fill pinned memory.
  void put(std::span<const Pick> picks, std::span<const Reader> readers,
           const std::function<Element(std::span<const Element>)>& combine, bool keeps_tensors);
  /// Once every row has been put.
  Element finish();

 private:
  /// The tensors of `given` have `leading` axes before those of a sample.
  void admit(const Element& given, int leading);

  std::int64_t rows_;
  std::shared_ptr<PinnedPool> pinned_;
  Batch batch_;
  RowCopies copies_;
  std::optional<Origin> first_;
};

/// An unset tensor for a batch: in `pinned` if that is given, has room, and is worth it.
Tensor batch_tensor(const Shape& shape, const TensorOptions& options,
                    const std::shared_ptr<PinnedPool>& pinned);

/// Writes a contiguous `value` at the start of a row of `batch`.
void write_row(const Tensor& batch, std::int64_t row, const Tensor& value);

/// A copy of one entry of each tensor. A sample on its own has no lengths, so it has no padding either.
Sample sample_at(const Batch& all, std::int64_t position);

/// The field `name`, which mostly has this `place`. Searching for each would be slow in a table of many
/// columns.
Tensor field_near(const Fields& fields, std::size_t place, const std::string& name);

/// Whether both have the same names and types, and `fits` holds for each pair of tensors.
bool is_alike(const Batch& a, const Batch& b, const std::function<bool(const Tensor&, const Tensor&)>& fits);

}  // namespace tare::data
