#include "passes/by_rows.h"

#include "dispatch/elementwise.h"
#include "index/op.h"
#include "matmul/op.h"
#include "reduce/op.h"
#include "softmax/op.h"
#include "view/restride.h"

namespace tare {
namespace {

using Operand = ByRows::Operand;

/// Every operand as [rows, the rest], after broadcasting it to `shape` if one is given.
std::optional<ByRows> row_for_row(const Instruction& instruction, std::int64_t rows,
                                  decltype(ByRows::op_for) op_for, const Shape* shape = nullptr) {
  std::vector<Operand> all;
  bool fits = true;
  instruction.for_each_view([&](const View& view) {
    const TensorSpec whole = shape != nullptr ? broadcast_spec("chunk", view.spec, *shape) : view.spec;
    const auto matrix = restrided(whole, {rows, whole.shape.elements() / rows});
    fits = fits && matrix;
    if (matrix) all.push_back({{view.buffer, *matrix}, 0});
  });
  if (!fits) return std::nullopt;
  return ByRows{std::move(op_for), {all.begin(), all.end() - 1}, all.back()};
}

std::optional<ByRows> product(const Instruction& instruction, std::int64_t rows) {
  const View& a = instruction.inputs[0];
  const View& b = instruction.inputs[1];
  const bool has_bias = dynamic_cast<const Affine*>(instruction.op.get()) != nullptr;
  if (a.spec.shape.rank() != 2 || instruction.inputs.size() != (has_bias ? 3 : 2)) return std::nullopt;
  const auto same = [op = instruction.op](std::int64_t) { return op; };
  const bool sums_rows = !has_bias && MatrixLayout::of(a.spec)->transposed;
  if (a.spec.shape[sums_rows ? 1 : 0] != rows) return std::nullopt;
  if (sums_rows) return ByRows{same, {{a, 1}, {b, 0}}, {instruction.outputs[0]}};
  ByRows by_rows{same, {{a, 0}, {b}}, {instruction.outputs[0], 0}};
  if (has_bias) by_rows.inputs.push_back({instruction.inputs[2]});
  return by_rows;
}

std::optional<ByRows> reduction(const Reduce& op, const Instruction& instruction, std::int64_t rows,
                                std::int64_t classes) {
  if (op.folded == Folded{rows, classes, 1}) {
    return row_for_row(instruction, rows, [=](std::int64_t count) {
      return std::make_shared<Reduce>(op.kind, Folded{count, classes, 1}, Shape{count, 1});
    });
  }
  if (op.folded != Folded{1, rows, classes} || op.kind != Reduce::Kind::sum) return std::nullopt;
  const View& terms = instruction.inputs[0];
  return ByRows{[=](std::int64_t count) {
                  return std::make_shared<Reduce>(op.kind, Folded{1, count, classes}, op.result);
                },
                {{{terms.buffer, *restrided(terms.spec, {rows, classes})}, 0}},
                {instruction.outputs[0]}};
}

}  // namespace

std::optional<ByRows> ByRows::of(const Instruction& instruction, std::int64_t rows, std::int64_t classes) {
  const auto is_matrix = [&](const Shape& shape) {
    return shape.elements() == rows * classes && shape[-1] == classes;
  };
  const Op* any = instruction.op.get();
  if (dynamic_cast<const MatMul*>(any) != nullptr) return product(instruction, rows);
  if (const auto* op = dynamic_cast<const Reduce*>(any)) return reduction(*op, instruction, rows, classes);
  if (dynamic_cast<const Softmax*>(any) != nullptr && is_matrix(instruction.inputs[0].spec.shape)) {
    return row_for_row(instruction, rows, [op = instruction.op](std::int64_t) { return op; });
  }
  if (const auto* op = dynamic_cast<const Elementwise*>(any); op != nullptr && is_matrix(op->shape)) {
    return row_for_row(
        instruction, rows,
        [=](std::int64_t count) {
          auto part = std::make_shared<Elementwise>(*op);
          part->shape = {count, classes};
          return part;
        },
        &op->shape);
  }
  if (const auto* op = dynamic_cast<const Gather*>(any);
      op != nullptr && op->indexing.per_element && op->indexing.table == Folded{rows, classes, 1}) {
    return row_for_row(instruction, rows, [=](std::int64_t count) {
      auto part = std::make_shared<Gather>(*op);
      part->indexing.table.outer = count;
      part->result = {count, op->indexing.count};
      return part;
    });
  }
  return std::nullopt;
}

}  // namespace tare
