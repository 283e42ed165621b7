// The gradient of a Dense layer or a convolution is a product of the layer's input and its output's gradient,
// summed over the samples. With a small batch, those two factors are far smaller than the product. Replicas
// then gather the factors of all samples, and each computes just the part of the gradient that it owns. That
// is as much arithmetic as before, but no gradient is summed between replicas. Xie et al. (2016) call them
// sufficient factors.
//
// Only CPUs do this. A GPU sums its gradients beside the backward pass, and would have to wait for the
// factors.
#pragma once

#include <tare/core/precision.h>
#include <tare/core/tensor.h>

#include <functional>

namespace tare {

class Storage;

/// Both have the samples first. The last axis of `left` becomes the first of the product.
struct Factors {
  Tensor left, right;
  std::function<Tensor(const Tensor& left, const Tensor& right)> multiply;
  PrecisionPolicy precision = current_precision();
};

/// `factors.multiply()` of them, for the gradient of a variable. A trace drops that if only its factors are
/// used.
Tensor weight_gradient(Factors factors);

/// While one exists, it is told of this replica's calls of weight_gradient().
class FactorLog {
 public:
  FactorLog();
  ~FactorLog();
  FactorLog(const FactorLog&) = delete;
  FactorLog& operator=(const FactorLog&) = delete;

  /// This replica's part of the sum of all replicas' `gradient`, if it can be had from small factors. All
  /// replicas must ask, and either all or none get it.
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
