#include "buckets.h"

#include "autograd/rows.h"
#include "base/fail.h"
#include "base/log.h"
#include "dispatch/elementwise.h"
#include "replica/collectives.h"
#include "replica/context.h"
#include "replica/samples.h"
#include "tensor/impl.h"

namespace tare {
namespace {

constexpr std::size_t first_bucket_bytes = std::size_t{1} << 20U;

Tensor share_of_each_replica(const Tensor& gradient) {
  Elementwise share("backward", "Divide", gradient.dtype(), gradient.shape(), gradient.dtype());
  share.constants[1] = Scalar(replica_count());
  return note_gradient("backward", gradient, dispatch(share, {gradient})[0], share_of_each_replica);
}

}  // namespace

// The flag is cleared so that a nested backward pass produces whole gradients.
GradientBuckets::GradientBuckets(std::size_t bucket_bytes)
    : bucket_bytes_(bucket_bytes), wants_parts_(std::exchange(this_replica()->wants_gradient_parts, false)) {
  if (wants_parts_ && this_replica()->device().is_cpu()) factors_.emplace();
}

GradientBuckets::~GradientBuckets() {
  if (started_.empty()) return;
  try {  // The backward pass has failed. Wait for the running collectives before their memory is reused.
    this_replica()->group->communicator->finish(this_replica()->local_rank);
  } catch (const std::exception& error) {
    write_log(LogLevel::debug, error.what());
  }
}

// If the root is the same on all replicas, all of them differentiate it, and their gradients are then summed.
// So each replica starts from 1/n of the gradient.
Tensor GradientBuckets::first_gradient(const Tensor& root, const Tensor& gradient) {
  return is_from_shard(root) ? gradient : share_of_each_replica(gradient);
}

bool GradientBuckets::adds_in_place() const { return MicroBatches::active() != nullptr; }

// Mirror numbers are the same on all replicas, and roughly follow the order in which variables are first
// used.
std::int64_t GradientBuckets::position_of(const Tensor& variable) const {
  const MicroBatches* parts = MicroBatches::active();
  return parts == nullptr || parts->is_last() ? TensorImpl::of(variable).mirror_number : 0;
}

void GradientBuckets::on_complete(const Tensor& variable, Tensor& gradient) {
  const OwnerScope owner(TensorImpl::of(variable).storage->owner().layer, memory::Kind::gradient);
  if (const Tensor rows = gradient_rows(gradient); rows.defined()) {
    const Tensor values = gather_rows(gradient);
    gradient = sparse_gradient(values, gather_rows(rows));
    return;
  }
  const DType dtype = gradient.dtype();
  if (dtype != compute_type(dtype)) widened_.emplace_back(&gradient, dtype);
  gradient = gradient.to(compute_type(dtype));
  const bool in_parts =
      wants_parts_ && dtype == gradient.dtype() && is_worth_sharding(gradient.elements(), replica_count());
  if (in_parts) parted_.push_back(variable);
  if (const Tensor part = in_parts && factors_ ? factors_->owned_part_from_factors(gradient) : Tensor();
      part.defined()) {
    gradient = part;
    return;
  }
  const auto sum = static_cast<Sum>(in_parts);
  Bucket& bucket = open_[static_cast<int>(sum)];
  const std::size_t bytes = spec_of(gradient).bytes();
  // Start the open bucket first, so that a large gradient gets a bucket to itself and need not be copied.
  if (bucket.bytes > 0 &&
      (bucket.bytes + bytes > bucket_bytes_ || bucket.gradients.back()->dtype() != gradient.dtype()))
    start(sum, false);
  bucket.gradients.push_back(&gradient);
  bucket.bytes += bytes;
  fingerprint_ = 31 * fingerprint_ + TensorImpl::of(variable).mirror_number;
  if (bucket.bytes >= (has_started_ ? bucket_bytes_ : std::min(first_bucket_bytes, bucket_bytes_)))
    start(sum, false);
}

void GradientBuckets::start(Sum sum, bool is_last) {
  const Bucket bucket = std::exchange(open_[static_cast<int>(sum)], {});
  if (bucket.gradients.empty()) return;
  const std::string label =
      text("for {} gradients (set {:04x})", bucket.gradients.size(), fingerprint_ % 65521);
  sum == Sum::parts ? start_parts(bucket, label, is_last) : start_whole(bucket, label);
  has_started_ = true;
}

void GradientBuckets::start_whole(const Bucket& bucket, const std::string& label) {
  const OwnerScope owner(nullptr, memory::Kind::gradient);
  Tensor flat = *bucket.gradients[0];
  if (bucket.gradients.size() > 1) {
    const DType dtype = flat.dtype();
    flat = empty({static_cast<std::int64_t>(bucket.bytes / size_of(dtype))}, like(flat));
    std::int64_t offset = 0;
    for (Tensor* gradient : bucket.gradients) {
      TensorSpec place = TensorSpec::dense(gradient->shape(), dtype);
      place.offset = std::exchange(offset, offset + place.shape.elements());
      *gradient = alias(flat, place).copy_from(*gradient);
    }
  }
  start_all_reduce(started_.emplace_back(flat), label);
}

void GradientBuckets::start_parts(const Bucket& bucket, const std::string& label, bool is_last) {
  if (!is_last) finish_started();  // Frees the previous bucket.
  Tensors wholes, parts;
  for (Tensor* gradient : bucket.gradients) {
    const OwnerScope owner(TensorImpl::of(*gradient).storage->owner().layer, memory::Kind::gradient);
    const Tensor& whole = wholes.emplace_back(set_from_shard(with_labels(*gradient, {}), false));
    const Tensor within = owned_part_of(whole);
    // The last bucket is summed in place, because nothing is left to reuse its memory.
    *gradient = parts.emplace_back(is_last ? within : empty(within.shape(), like(within)));
  }
  started_.insert(started_.end(), wholes.begin(), wholes.end());
  if (!is_last) started_.insert(started_.end(), parts.begin(), parts.end());
  start_summing_parts(wholes, parts, label);
}

void GradientBuckets::finish_started() {
  if (!started_.empty()) finish_collectives(started_);
  started_.clear();
}

void GradientBuckets::finish() {
  start(Sum::parts, true);
  start(Sum::whole, true);
  finish_started();
  for (const auto& [gradient, dtype] : widened_) *gradient = gradient->to(dtype);
  for (const Tensor& variable : parted_) {
    if (Tensor& earlier = gradient_of(variable); earlier.defined()) earlier = owned_part_of(earlier);
  }
}

}  // namespace tare
