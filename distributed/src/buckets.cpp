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

}  // namespace

GradientBuckets::~GradientBuckets() {
  if (started_.empty()) return;
  try {  // The pass has failed, and the buckets must not be reused while they are still being summed.
    this_replica()->group->communicator->finish(this_replica()->local_rank);
  } catch (const std::exception& error) {
    write_log(LogLevel::debug, error.what());
  }
}

// A result that all replicas have is differentiated by all, so each has a share in it.
Tensor GradientBuckets::first_gradient(const Tensor& root, const Tensor& gradient) {
  if (is_from_shard(root)) return gradient;
  Elementwise share("backward", "Divide", gradient.dtype(), gradient.shape(), gradient.dtype());
  share.constants[1] = Scalar(replica_count());
  return dispatch(share, {gradient})[0];
}

bool GradientBuckets::adds_in_place() const { return MicroBatches::active() != nullptr; }

// The numbers of the copies are the same on all replicas, and nearly in the order of their first use.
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
  gradient = gradient.to(compute_type(dtype));
  const std::size_t bytes = spec_of(gradient).bytes();
  const std::size_t most = bucket_bytes_;
  // A large gradient is a bucket by itself, and so is not copied.
  if (started_members_ < members_.size() &&
      (open_bytes_ + bytes > most || members_.back().gradient->dtype() != gradient.dtype())) {
    start_bucket();
  }
  members_.push_back({&gradient, dtype});
  fingerprint_ = 31 * fingerprint_ + TensorImpl::of(variable).mirror_number;
  open_bytes_ += bytes;
  if (open_bytes_ >= (started_.empty() ? std::min(first_bucket_bytes, most) : most)) start_bucket();
}

void GradientBuckets::start_bucket() {
  const std::span<const Member> open = std::span(members_).subspan(started_members_);
  if (open.empty()) return;
  const OwnerScope owner(nullptr, memory::Kind::gradient);
  Tensor bucket = *open[0].gradient;
  if (open.size() > 1) {
    const DType dtype = bucket.dtype();
    bucket = empty({static_cast<std::int64_t>(open_bytes_ / size_of(dtype))}, like(bucket));
    std::int64_t offset = 0;
    for (const Member& member : open) {
      TensorSpec place = TensorSpec::dense(member.gradient->shape(), dtype);
      place.offset = std::exchange(offset, offset + place.shape.elements());
      *member.gradient = alias(bucket, place).copy_from(*member.gradient);
    }
  }
  start_all_reduce(started_.emplace_back(bucket),
                   text("for {} gradients (set {:04x})", open.size(), fingerprint_ % 65521));
  started_members_ = members_.size();
  open_bytes_ = 0;
}

void GradientBuckets::finish() {
  start_bucket();
  if (!started_.empty()) finish_collectives(started_);
  started_.clear();
  for (const auto& [gradient, dtype] : members_) *gradient = gradient->to(dtype);
}

}  // namespace tare
