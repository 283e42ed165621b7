// Sums the entries of a sparse gradient that belong to the same row.
#pragma once

#include "autograd/rows.h"
#include "common/checks.h"

namespace tare {

/// The row numbers of a sparse gradient in stable sorted order, so that equal numbers form a run.
struct SortedRows {
  std::int64_t count, width, table_rows;
  const std::int64_t* rows = nullptr;
  const std::int64_t* order = nullptr;

  /// Returns the row number at `place`, or -1 if the entry is to be skipped or `place` is out of range.
  std::int64_t at(std::int64_t place) const {
    const std::int64_t row = place >= 0 && place < count ? rows[order[place]] : -1;
    return row >= 0 && row < table_rows ? row : -1;
  }
  /// Returns the row whose run starts at `place`, or -1 if no run starts there.
  std::int64_t starting_at(std::int64_t place) const { return at(place) != at(place - 1) ? at(place) : -1; }

  SortedRows of(const Launch& launch) const {
    return {count, width, table_rows, launch.in<std::int64_t>(1), launch.in<std::int64_t>(2)};
  }
};

/// (values, rows, argsort(rows)) -> (values, rows). The first entry of each run gets the run's sum. The other
/// entries get zeros and the row number -1, so the shapes do not change.
struct MergeRows : Op {
  explicit MergeRows(std::int64_t table_rows) : table_rows(table_rows) {}

  std::string_view name() const override { return "merge_rows"; }
  void attributes(Attributes& list) const override { list.add("table rows", table_rows); }
  Traits traits() const override { return {.differentiable = false}; }
  Specs infer(const Specs& inputs) const override {
    return {TensorSpec::dense(inputs[0].shape, inputs[0].dtype), TensorSpec::dense(inputs[1].shape, int64)};
  }
  /// The partial sums need at least one whole row, however few rows there are.
  std::size_t workspace_bound(const Signature& signature) const override {
    const SortedRows rows = sorted_rows(signature);
    return sorted_rows_workspace(rows.count, signature.inputs[0]) + rows.width * sizeof(double);
  }

  SortedRows sorted_rows(const Signature& signature) const {
    const Folded values = fold(signature.inputs[0].shape, 0, 1);
    return {values.extent, values.inner, table_rows};
  }

  std::int64_t table_rows;
};

}  // namespace tare
