// Sparse gradients. The sparse gradient of a [rows, ...] table is a [count, ...] tensor of values, with an
// int64 [count] tensor of row numbers attached, which gradient_rows() returns. A row may appear more than
// once. A negative row number marks an entry to skip, whose values are zero.
#pragma once

#include <tare/core/op.h>

namespace tare {

/// Returns `values` with `rows` attached. A backward function may return such a gradient only for a variable.
Tensor sparse_gradient(const Tensor& values, const Tensor& rows);

inline bool is_sparse(const Tensor& gradient) { return gradient_rows(gradient).defined(); }

/// Adds two gradients of one table, at least one of which is sparse. The sum is sparse only if both are.
Tensor add_sparse(const Tensor& a, const Tensor& b);

/// Returns an upper bound on the workspace that a GPU needs to sort `rows` row numbers and sum the values of
/// equal rows.
inline std::size_t sorted_rows_workspace(std::int64_t rows, const TensorSpec& values) {
  constexpr std::size_t for_each_row = 48, for_alignment = 4096;
  return for_each_row * rows + values.bytes() / 8 + for_alignment;
}

/// (table, rows, values) -> the table with the values added to those rows. It uses the kernels of
/// scatter_add.
struct AddRows : Op {
  std::string_view name() const override { return "add_rows"; }
  void attributes(Attributes& /*list*/) const override {}
  Traits traits() const override { return {.differentiable = false, .checks = "row"}; }
  Specs infer(const Specs& inputs) const override {
    return {TensorSpec::dense(inputs[0].shape, inputs[0].dtype)};
  }
  std::size_t workspace_bound(const Signature& signature) const override {
    return sorted_rows_workspace(signature.inputs[1].shape.elements(), signature.inputs[2]);
  }
};

}  // namespace tare
