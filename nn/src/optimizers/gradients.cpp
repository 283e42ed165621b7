#include "optimizers/gradients.h"

#include <tare/ops/assemble.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/sort.h>

#include "autograd/rows.h"
#include "replicas/across.h"
#include "table/sharded_table.h"
#include "update/merge_rows.h"

namespace tare::nn {
namespace {

Tensor merged(const Tensor& gradient, std::int64_t table_rows) {
  const Tensor rows = gradient_rows(gradient);
  const Tensors result = dispatch(MergeRows(table_rows), {gradient, rows, argsort(rows)});
  return sparse_gradient(result[0], result[1]);
}

/// Returns whether this replica has only part of the gradient: its own rows of a sharded table, or its shard
/// of a dense gradient.
bool is_partial(const Tensor& parameter, const Tensor& gradient) {
  return ShardedTable::of(parameter) != nullptr || is_a_part(parameter, gradient);
}

/// Returns the Euclidean norm of each full gradient. The rows that a sparse gradient omits are zero, so they
/// add nothing.
Tensors lengths_of(const Tensors& parameters, const Tensors& gradients) {
  Tensors lengths, partial;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    lengths.push_back(norm(gradients[i].detach()));
    if (is_partial(parameters[i], gradients[i])) partial.push_back(lengths[i].to(float64));
  }
  if (partial.empty()) return lengths;
  const Tensor whole = sqrt(sum_over_replicas(square(stack(partial))));
  for (std::int64_t i = 0, next = 0; i < std::ssize(lengths); ++i) {
    if (is_partial(parameters[i], gradients[i])) lengths[i] = whole[next++].to(lengths[i].dtype());
  }
  return lengths;
}

Tensor clip_factor(const Tensor& length, double limit) { return limit / maximum(length, limit); }

}  // namespace

bool is_a_part(const Tensor& parameter, const Tensor& gradient) {
  return !is_sparse(gradient) && gradient.elements() < parameter.elements();
}

Tensors final_gradients(const Tensors& parameters) {
  Tensors gradients;
  for (const Tensor& parameter : parameters) {
    const Tensor gradient = parameter.grad();
    gradients.push_back(is_sparse(gradient) ? merged(gradient, parameter.shape()[0]) : gradient.contiguous());
  }
  return gradients;
}

Tensor all_finite(const Tensors& parameters, const Tensors& gradients) {
  // A sum is finite only if all its terms are. Compute all the sums first, so that the compiler can fuse the
  // additions that follow.
  Tensors sums;
  bool are_whole = true;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    sums.push_back(sum(gradients[i].detach()).to(gradients[0].device()));
    are_whole = are_whole && !is_partial(parameters[i], gradients[i]);
  }
  Tensor total = sums[0].to(float64);
  for (const Tensor& each : std::span(sums).subspan(1)) total = total + each.to(float64);
  return isfinite(are_whole ? total : sum_over_replicas(total));
}

Tensors separate_clip_factors(const Tensors& parameters, const Tensors& gradients, double limit) {
  Tensors factors;
  for (const Tensor& length : lengths_of(parameters, gradients))
    factors.push_back(clip_factor(length, limit));
  return factors;
}

Tensors global_clip_factors(const Tensors& parameters, const Tensors& gradients, double limit) {
  // Compute all the norms first, so that the compiler can fuse the arithmetic on them.
  Tensors lengths = lengths_of(parameters, gradients), factors;
  for (Tensor& length : lengths) length = length.to(gradients[0].device());
  Tensor squares = zeros({}, {float64, gradients[0].device()});
  for (const Tensor& length : lengths) squares = squares + square(length.to(float64));
  Tensor factor = clip_factor(sqrt(squares), limit);
  const Tensor exact = factor;
  for (const Tensor& gradient : gradients) {
    if (factor.dtype() != gradient.dtype()) factor = exact.to(gradient.dtype());
    factors.push_back(factor = factor.to(gradient.device()));
  }
  return factors;
}

}  // namespace tare::nn
