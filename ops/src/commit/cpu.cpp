// The CPU kernels for Commit and CheckFinite. The CPU throws as soon as the status word is set, so unlike the
// GPU's kernels these need not check it.
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>
#include <span>

#include "commit/finite.h"
#include "commit/op.h"
#include "common/checks.h"
#include "common/cpu.h"
#include "host/parallel.h"

namespace tare {
namespace {

class CommitOnCpu final : public Kernel {
 public:
  CommitOnCpu(const Commit& /*op*/, const Signature& signature) : values_(signature.inputs) {}

  void run(const Launch& launch) const override {
    for (std::size_t i = 0; i < values_.size(); ++i)
      std::memmove(launch.outputs[i], launch.inputs[i], values_[i].bytes());
  }

 private:
  Specs values_;
};

/// Returns whether no magnitude exceeds `limit`. Without the sign, the bit patterns of floating-point numbers
/// sort by magnitude, with NaN last, so subtracting a larger value's bits gives a negative number. Reading
/// four quarters at once keeps more loads in flight.
template <class T>
bool are_within(const T* values, std::int64_t count, T limit) {
  using Bits = std::conditional_t<std::is_same_v<T, float>, std::int32_t, std::int64_t>;
  const auto margin = [&](std::int64_t i) {
    return std::bit_cast<Bits>(limit) - (std::bit_cast<Bits>(values[i]) & std::numeric_limits<Bits>::max());
  };
  const std::int64_t quarter = count / 4;
  Bits signs = 0;
  for (std::int64_t i = 0; i < quarter; ++i)
    signs |= margin(i) | margin(i + quarter) | margin(i + 2 * quarter) | margin(i + 3 * quarter);
  for (std::int64_t i = 4 * quarter; i < count; ++i) signs |= margin(i);
  return signs >= 0;
}

class CheckFiniteOnCpu final : public Kernel {
 public:
  CheckFiniteOnCpu(const CheckFinite& op, const Signature& signature) : op_({}, op.squares) {
    op_.terms = op.terms;
    for (const TensorSpec& input : std::span(signature.inputs).subspan(op.subjects.size()))
      factors_.push_back(input.shape.elements());
    for (const TensorSpec& input : std::span(signature.inputs).first(op.subjects.size())) {
      dtypes_.push_back(input.dtype);
      starts_.push_back(starts_.back() + input.shape.elements());
    }
  }

  void run(const Launch& launch) const override {
    if (op_.terms > 0 && has_small_factors(launch)) return;
    // Report the last input that fails. Among gradients it is the nearest to the loss, and so to the cause.
    std::atomic<std::int64_t> culprit = -1;
    parallel_for(starts_.back(), 1, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t i = std::ssize(dtypes_); i-- > 0;) {
        const std::int64_t begin = std::max(first, starts_[i]), end = std::min(last, starts_[i + 1]);
        const auto passes = [&]<class T>(T) {
          return are_within(launch.in<T>(i) + (begin - starts_[i]), end - begin, op_.limit<T>());
        };
        if (begin >= end || with_real_type(dtypes_[i], passes)) continue;
        for (std::int64_t known = culprit; known < i && !culprit.compare_exchange_weak(known, i);) {
        }
        return;
      }
    });
    if (culprit >= 0) report(launch.status, culprit, status_not_finite);
  }

 private:
  bool has_small_factors(const Launch& launch) const {
    // Halved to leave a margin for rounding.
    const float bound = std::sqrt(op_.limit<float>() / static_cast<float>(op_.terms)) / 2;
    return are_within(launch.in<float>(1), factors_[0], bound) &&
           are_within(launch.in<float>(2), factors_[1], bound);
  }

  CheckFinite op_;
  std::vector<std::int64_t> factors_;  // The number of elements in each factor.
  std::vector<DType> dtypes_;
  std::vector<std::int64_t> starts_ = {0};  // Each input's offset, as if all were concatenated.
};

const KernelFor<Commit, CommitOnCpu> commit(DeviceType::cpu);
const KernelFor<CheckFinite, CheckFiniteOnCpu> check_finite(DeviceType::cpu);

}  // namespace
}  // namespace tare
