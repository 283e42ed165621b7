#include "replica/factors.h"

#include "autograd/subview.h"
#include "replica/collectives.h"
#include "replica/context.h"
#include "tensor/impl.h"

namespace tare {
namespace {

Tensor of_all_replicas(const Tensor& factor) {
  Shape joined = factor.shape();
  joined[0] *= replica_count();
  return alias(all_gather(factor.detach()), TensorSpec::dense(joined, factor.dtype()));
}

/// Returns a non-negative hash of the factors' shapes.
std::int64_t digest_of(const Factors& factors) {
  std::uint64_t digest = 0;
  for (const std::int64_t extent : join(factors.left.shape(), factors.right.shape()))
    digest = digest * 1'000'003 + extent;
  return static_cast<std::int64_t>(digest >> 1U);
}

}  // namespace

Tensor weight_gradient(Factors factors) {
  Tensor product = factors.multiply(factors.left, factors.right);
  FactorLog* log = this_replica() != nullptr ? this_replica()->factor_log : nullptr;
  if (log == nullptr) return product;
  const int replicas = replica_count();
  const bool are_small =
      2 * replicas * (factors.left.elements() + factors.right.elements()) <= product.elements();
  const bool divides = product.shape()[0] % replicas == 0 &&
                       owned_part(product.elements(), 0, replicas).count * replicas == product.elements();
  std::erase_if(log->entries_, [](const FactorLog::Entry& entry) { return entry.product.expired(); });
  const std::shared_ptr<Storage>& block = TensorImpl::of(product).storage;
  if (are_small && divides) log->entries_.push_back({block, block->version, std::move(factors)});
  return product;
}

FactorLog::FactorLog() : outer_(std::exchange(this_replica()->factor_log, this)) {}
FactorLog::~FactorLog() { this_replica()->factor_log = outer_; }

Tensor FactorLog::owned_part_from_factors(const Tensor& gradient) {
  const std::shared_ptr<Storage>& block = TensorImpl::of(gradient).storage;
  const auto found =
      std::ranges::find(entries_, block, [](const Entry& entry) { return entry.product.lock(); });
  std::optional<Factors> factors;
  if (found != entries_.end()) {
    if (found->version == block->version)
      factors = std::move(found->factors);  // The factors are valid only if nothing was added to the product.
    entries_.erase(found);
  }
  const std::vector<std::int64_t> all =
      this_replica()->exchange("a check of a gradient's factors", factors ? digest_of(*factors) : -1);
  if (!factors || std::ranges::count(all, all[0]) != std::ssize(all)) return {};

  const Tensor left = of_all_replicas(factors->left), right = of_all_replicas(factors->right);
  const std::int64_t rows = left.shape()[-1] / replica_count();
  const Tensor own =
      subview("factors", left, {left.rank() - 1, rows * this_replica()->index, rows}).contiguous();
  const PrecisionScope as_before(factors->precision);
  const Tensor part = factors->multiply(own, right);
  return alias(part, TensorSpec::dense({part.elements()}, part.dtype()));
}

}  // namespace tare
