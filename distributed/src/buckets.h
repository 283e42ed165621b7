// Sums gradients across the replicas while the backward pass continues.
//
// Small gradients are copied into a flat bucket and become views of it, so that one all-reduce carries many
// gradients. A bucket's collective starts as soon as the bucket is full. The first bucket is small, so that
// communication starts early.
//
// With a sharded optimizer, large gradients go into separate buckets without being copied, and are
// reduce-scattered. A replica keeps only its shard of each sum, so at most two such buckets exist at once.
// See Note [Sharded updates].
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
  /// Whether each replica gets the whole sum (all-reduce), or only its own part (reduce-scatter).
  enum class Sum : bool { whole, parts };

  void start(Sum sum, bool is_last);
  void start_whole(const Bucket& bucket, const std::string& label);
  void start_parts(const Bucket& bucket, const std::string& label, bool is_last);
  void finish_started();

  std::size_t bucket_bytes_;
  bool wants_parts_;
  std::optional<FactorLog> factors_;
  std::array<Bucket, 2> open_;  // The bucket being filled for each kind of Sum.
  std::vector<std::pair<Tensor*, DType>> widened_;
  Tensors parted_;  // The variables whose gradients are sharded.
  // A hash of the variables so far, which detects replicas that sum different variables.
  std::uint64_t fingerprint_ = 0;
  bool has_started_ = false;
  Tensors started_;
};

}  // namespace tare
