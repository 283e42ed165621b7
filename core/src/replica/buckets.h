// Sums gradients over the replicas while the backward pass goes on.
//
// Small gradients are copied into a flat bucket and become views of it, so that one collective carries many.
// A bucket starts as soon as it is full. The first is small, so that it starts early.
#pragma once

#include <tare/core/tensor.h>

namespace tare {

class GradientBuckets {
 public:
  GradientBuckets() = default;
  ~GradientBuckets();
  GradientBuckets(const GradientBuckets&) = delete;
  GradientBuckets& operator=(const GradientBuckets&) = delete;

  /// `gradient`, of the mirrored `variable`, is complete on this replica and shares no memory. It must stay
  /// where it is, unused, until finish() has made it the sum. All replicas add theirs in one order.
  void add(const Tensor& variable, Tensor& gradient);
  void finish();

 private:
  struct Member {
    Tensor* gradient;
    DType dtype;
  };

  void start_bucket();

  std::vector<Member> members_;
  std::size_t started_members_ = 0;
  std::size_t open_bytes_ = 0;
  std::uint64_t fingerprint_ = 0;  // Of the variables so far, so that replicas cannot sum different ones.
  Tensors started_;
};

}  // namespace tare
