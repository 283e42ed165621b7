// Gather reads an [outer, extent, inner] table at `count` positions along its middle axis, and Scatter writes
// there. Positions are int64. The callers of these ops attach the gradients.
#pragma once

#include "autograd/rows.h"
#include "base/portable.h"
#include "common/checks.h"
#include "dispatch/divisible.h"

namespace tare {

struct Indexing {
  Folded table;
  std::int64_t count;
  /// If true, each of the [outer, count, inner] elements has its own position. Otherwise there are only
  /// `count` positions.
  bool per_element;
  /// If true, negative positions count from the end. Otherwise they are out of range.
  bool wraps = true;

  /// Returns `position` counted from the front, or -1 if it is out of range.
  TARE_PORTABLE std::int64_t resolve(std::int64_t position) const {
    if (position < (wraps ? -table.extent : 0) || position >= table.extent) return -1;
    return position < 0 ? position + table.extent : position;
  }
};

struct IndexOp : Op {
  IndexOp(std::string_view op, const Indexing& indexing) : op(op), indexing(indexing) {}

  std::string_view name() const override { return op; }
  void attributes(Attributes& list) const override {
    list.add("table", {indexing.table.outer, indexing.table.extent, indexing.table.inner})
        .add("count", indexing.count);
    list.add("per element", indexing.per_element).add("wraps", indexing.wraps);
  }
  AxisMap axes(const Signature& /*signature*/, int input) const override {
    return input == 0 ? of_table : of_positions;
  }
  Traits traits() const override { return {.differentiable = false, .checks = what}; }

  std::string_view op;
  Indexing indexing;
  std::string_view what = "index";
  AxisMap of_table, of_positions;  ///< `of_positions` also applies to the values of a Scatter.
};

/// (table, positions) -> values
struct Gather : IndexOp, Divisible {
  Gather(std::string_view op, const Indexing& indexing, const Shape& result)
      : IndexOp(op, indexing), result(result) {}
  Specs infer(const Specs& inputs) const override { return {TensorSpec::dense(result, inputs[0].dtype)}; }
  std::vector<int> row_axes(const Signature& signature, std::int64_t rows) const override {
    return first_axes(signature, indexing.per_element ? indexing.table.outer : 1, rows);
  }
  std::shared_ptr<const Op> for_rows(std::int64_t count, std::int64_t rows,
                                     const Shape& part) const override {
    auto smaller = std::make_shared<Gather>(*this);
    smaller->indexing.table.outer = indexing.table.outer / rows * count;
    smaller->result = part;
    return smaller;
  }

  Shape result;
};

/// (table, positions, values) -> table. The result may be the table itself.
struct Scatter : IndexOp {
  enum class Action : bool { assign, add };
  /// With more positions than this, a GPU sorts them.
  static constexpr std::int64_t most_unsorted = 32;

  Scatter(std::string_view op, const Indexing& indexing, Action action)
      : IndexOp(op, indexing), action(action) {}
  void attributes(Attributes& list) const override { IndexOp::attributes(list.add("adds", action)); }
  Specs infer(const Specs& inputs) const override {
    require_same_type(op, inputs[2].dtype, inputs[0].dtype);
    return {TensorSpec::dense(inputs[0].shape, inputs[0].dtype)};
  }
  /// Narrow integers are widened to int64 in the workspace.
  std::size_t workspace_bound(const Signature& signature) const override {
    const TensorSpec &table = signature.inputs[0], &values = signature.inputs[2];
    const bool is_widened = !is_floating(table.dtype) && table.dtype != int64;
    return sorted_rows_workspace(indexing.count > most_unsorted ? signature.inputs[1].shape.elements() : 0,
                                 values) +
           (is_widened ? sizeof(std::int64_t) * (2 * table.shape.elements() + values.shape.elements()) : 0);
  }

  Action action;
};

}  // namespace tare
