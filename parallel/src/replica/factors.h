// The gradient of a Dense layer or a convolution is a product of the layer's input and its output's gradient,
// summed over the samples. With a small batch, those two factors are far smaller than the product. Replicas
// then gather the factors of all samples, and each computes just the part of the gradient that it owns. That
// is as much arithmetic as before, but no gradient is summed between replicas. Xie et al. (2016) call them
// sufficient factors.
//
// Only CPU replicas do this. A GPU overlaps its all-reduce with the backward pass, whereas it would have to
// wait for the factors.
#pragma once

#include <tare/core/precision.h>
#include <tare/core/tensor.h>

#include <functional>

namespace tare {

class Storage;

/// The two factors of a weight gradient. Both have the samples on their first axis. The last axis of `left`
/// becomes the first axis of the product.
struct Factors {
  Tensor left, right;
  std::function<Tensor(const Tensor& left, const Tensor& right)> multiply;
  PrecisionPolicy precision = current_precision();
};

/// Returns the product of the factors, as the gradient of a variable. If only the factors are used later, a
/// compiled step drops the product as dead code.
Tensor weight_gradient(Factors factors);

/// Records this replica's calls of weight_gradient() until the end of the scope.
class FactorLog {
 public:
  FactorLog();
  ~FactorLog();
  FactorLog(const FactorLog&) = delete;
  FactorLog& operator=(const FactorLog&) = delete;

  /// Returns this replica's part of `gradient` summed over all replicas, computed from the factors. Returns
  /// an undefined tensor if no small factors were recorded. All replicas must call it, and either all or none
  /// of them get a result.
  Tensor owned_part_from_factors(const Tensor& gradient);

 private:
  friend Tensor weight_gradient(Factors factors);
  struct Entry {
    std::weak_ptr<Storage> product;
    std::uint64_t version;
    Factors factors;
  };

  std::vector<Entry> entries_;
  FactorLog* outer_;
};

}  // namespace tare
