// Sums gradients over the replicas while the backward pass goes on.
//
// Small gradients are copied into a flat bucket and become views of it, so that one collective carries many.
// A bucket starts as soon as it is full. The first is small, so that it starts early.
//
// For an optimizer that is sharded, the large ones fill buckets of their own, without being copied. A replica
// keeps only its part of their sums, so no more than two such buckets exist at once. See Note [Sharded
// updates].
#pragma once

#include "autograd/node.h"
#include "replica/factors.h"

namespace tare {

class GradientBuckets final : public GradientHook {
 public:
  explicit GradientBuckets(std::size_t bucket_bytes);
  ~GradientBuckets() override;
  GradientBuckets(const GradientBuckets&) = delete;
  GradientBuckets& operator=(const GradientBuckets&) = delete;

  Tensor first_gradient(const Tensor& root, const Tensor& gradient) override;
  bool adds_in_place() const override;
  std::int64_t position_of(const Tensor& variable) const override;
  void on_complete(const Tensor& variable, Tensor& gradient) override;
  void finish() override;

 private:
  struct Bucket {
    std::vector<Tensor*> gradients;
    std::size_t bytes = 0;
  };
  enum class Sum : bool { whole, parts };

  void start(Sum sum, bool is_last);
  void start_whole(const Bucket& bucket, const std::string& label);
  void start_parts(const Bucket& bucket, const std::string& label, bool is_last);
  void finish_started();

  std::size_t bucket_bytes_;
  bool wants_parts_;
  std::optional<FactorLog> factors_;
  std::array<Bucket, 2> open_;  // For each kind of sum.
  std::vector<std::pair<Tensor*, DType>> widened_;
  Tensors parted_;                 // Variables.
  std::uint64_t fingerprint_ = 0;  // Of the variables so far, so that replicas cannot sum different ones.
  bool has_started_ = false;
  Tensors started_;
};

}  // namespace tare
