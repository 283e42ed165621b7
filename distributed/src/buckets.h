// Sums gradients over the replicas while the backward pass goes on.
//
// Small gradients are copied into a flat bucket and become views of it, so that one collective carries many.
// A bucket starts as soon as it is full. The first is small, so that it starts early.
#pragma once

#include "autograd/node.h"

namespace tare {

class GradientBuckets final : public GradientHook {
 public:
  explicit GradientBuckets(std::size_t bucket_bytes) : bucket_bytes_(bucket_bytes) {}
  ~GradientBuckets() override;
  GradientBuckets(const GradientBuckets&) = delete;
  GradientBuckets& operator=(const GradientBuckets&) = delete;

  Tensor first_gradient(const Tensor& root, const Tensor& gradient) override;
  bool adds_in_place() const override;
  std::int64_t position_of(const Tensor& variable) const override;
  void on_complete(const Tensor& variable, Tensor& gradient) override;
  void finish() override;

 private:
  struct Member {
    Tensor* gradient;
    DType dtype;
  };

  void start_bucket();

  std::size_t bucket_bytes_;
  std::vector<Member> members_;
  std::size_t started_members_ = 0;
  std::size_t open_bytes_ = 0;
  std::uint64_t fingerprint_ = 0;  // Of the variables so far, so that replicas cannot sum different ones.
  Tensors started_;
};

}  // namespace tare
