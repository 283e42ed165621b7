#include "optimizers/gradients.h"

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

bool is_sparse(const Tensor& gradient) { return gradient_rows(gradient).defined(); }

Tensor merged(const Tensor& gradient, std::int64_t table_rows) {
  const Tensor rows = gradient_rows(gradient);
  const Tensors result = dispatch(MergeRows(table_rows), {gradient, rows, argsort(rows)});
  return sparse_gradient(result[0], result[1]);
}

/// Of a sharded table, each replica has the gradient of its own rows only.
Tensor sum_of(const Tensor& parameter, const Tensor& gradient) {
  const Tensor own = sum(gradient.detach());
  return ShardedTable::of(parameter) != nullptr ? sum_over_replicas(own) : own;
}

/// The entries that a sparse gradient skips are zeros, so they add nothing.
Tensor length_of(const Tensor& parameter, const Tensor& gradient) {
  Tensor own = norm(gradient.detach());
  if (ShardedTable::of(parameter) == nullptr) return own;
  return sqrt(sum_over_replicas(square(own.to(float64)))).to(own.dtype());
}

Tensor clip_factor(const Tensor& length, double limit) { return limit / maximum(length, limit); }

}  // namespace

Tensors final_gradients(const Tensors& parameters) {
  Tensors gradients;
  for (const Tensor& parameter : parameters) {
    const Tensor gradient = parameter.grad();
    gradients.push_back(is_sparse(gradient) ? merged(gradient, parameter.shape()[0]) : gradient.contiguous());
  }
  return gradients;
}

Tensor all_finite(const Tensors& parameters, const Tensors& gradients) {
  // A sum is finite only if all its terms are. The sums come first, so that the compiler fuses their
  // additions.
  Tensors sums;
  for (std::size_t i = 0; i < gradients.size(); ++i)
    sums.push_back(sum_of(parameters[i], gradients[i]).to(gradients[0].device()));
  Tensor total = sums[0].to(float64);
  for (const Tensor& each : std::span(sums).subspan(1)) total = total + each.to(float64);
  return isfinite(total);
}

Tensors separate_clip_factors(const Tensors& parameters, const Tensors& gradients, double limit) {
  Tensors factors;
  for (std::size_t i = 0; i < gradients.size(); ++i)
    factors.push_back(clip_factor(length_of(parameters[i], gradients[i]), limit));
  return factors;
}

Tensors global_clip_factors(const Tensors& parameters, const Tensors& gradients, double limit) {
  // All the lengths come first, so that the compiler fuses the arithmetic on them.
  Tensors lengths, factors;
  for (std::size_t i = 0; i < gradients.size(); ++i)
    lengths.push_back(length_of(parameters[i], gradients[i]).to(gradients[0].device()));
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
