// The CPU kernel for GroupNorm. It makes two passes over each chunk of a sample's positions: one computes
// sums, and the other applies the sample's statistics. The chunks depend only on the size of a sample, so the
// results do not depend on the number of threads or on the batch.
#include <cmath>
#include <numeric>

#include "common/checks.h"
#include "host/tasks.h"
#include "normalize/op.h"
#include "simd/target.h"

namespace tare::HWY_NAMESPACE {
namespace {

template <class T>
class GroupNormOnCpu final : public Kernel {
 public:
  GroupNormOnCpu(const GroupNormImages& op, const Shape& shape)
      : op_(op),
        positions_(shape[1]),
        channels_(shape[2]),
        group_size_(channels_ / op.groups),
        chunks_(std::clamp<std::int64_t>(positions_ * channels_ >> 18, 1,
                                         std::min<std::int64_t>(positions_, 64))),
        tasks_(shape[0] * chunks_, 4 * positions_ * channels_ / chunks_),
        stride_(ceil_div(channels_, 16) * 16) {
    workspace_bytes = (2 * tasks_.count() + 6 * tasks_.workers()) * stride_ * sizeof(double);
  }

  void run(const Launch& launch) const override {
    const bool is_forward = op_.pass == GroupNormImages::Pass::forward;
    const auto first_pass = [&](std::int64_t worker, std::int64_t task) {
      const Chunk chunk = chunk_of(launch, worker, task);
      is_forward ? add_up<true>(launch, chunk) : add_up<false>(launch, chunk);
    };
    // If a sample is a single chunk, both passes run in one task, while the sample is still in the cache.
    if (chunks_ > 1) tasks_.run(first_pass);
    tasks_.run([&](std::int64_t worker, std::int64_t task) {
      if (chunks_ == 1) first_pass(worker, task);
      const Chunk chunk = chunk_of(launch, worker, task);
      join_sums(chunk);
      is_forward ? forward(launch, chunk) : backward(launch, chunk);
    });
  }

 private:
  /// One task's data. Every row in the workspace has an element for each channel.
  struct Chunk {
    std::int64_t sample, index;
    std::int64_t first, last;  // The range of the chunk's elements.
    double* parts;             // Two rows for each chunk of the sample.
    double *sums, *products;   // The worker's rows for the totals of the whole sample.
    T* factors;                // Four more rows that belong to the worker.
  };

  Chunk chunk_of(const Launch& launch, std::int64_t worker, std::int64_t task) const {
    const std::int64_t sample = task / chunks_, index = task % chunks_;
    const auto bound = [&](std::int64_t i) {
      return (sample * positions_ + positions_ * i / chunks_) * channels_;
    };
    auto* rows = static_cast<double*>(launch.workspace);
    double* own = rows + (2 * tasks_.count() + 6 * worker) * stride_;
    return {sample,
            index,
            bound(index),
            bound(index + 1),
            rows + 2 * sample * chunks_ * stride_,
            own,
            own + stride_,
            reinterpret_cast<T*>(own + 2 * stride_)};
  }

  /// Returns the value that is subtracted from a group before summing: its first value in the forward pass,
  /// and its mean in the backward pass.
  T origin_of(const Launch& launch, std::int64_t sample, std::int64_t group) const {
    if (op_.pass == GroupNormImages::Pass::backward) return launch.in<T>(3)[sample * op_.groups + group];
    return launch.in<T>(0)[sample * positions_ * channels_ + group * group_size_];
  }

  /// With d = x - origin, computes each channel's sums of d and d * d (forward), or of dy and dy * d
  /// (backward). They are in float64, which has enough digits to survive the cancellation in the variance.
  template <bool is_forward>
  void add_up(const Launch& launch, const Chunk& chunk) const {
    const T* __restrict x = launch.in<T>(is_forward ? 0 : 2), * __restrict dy = launch.in<T>(0);
    const std::int64_t width = channels_;
    for (std::int64_t group = 0; group < op_.groups; ++group)
      std::fill_n(chunk.sums + group * group_size_, group_size_, origin_of(launch, chunk.sample, group));
    const auto add_rows = [&]<int rows>(std::int64_t at, const double* __restrict origin,
                                        double* __restrict sums, double* __restrict products) {
      for (std::int64_t c = 0; c < width; ++c) {
        double sum = sums[c], product = products[c];
        for (int row = 0; row < rows; ++row) {
          const double difference = x[at + row * width + c] - origin[c];
          const double term = is_forward ? difference : dy[at + row * width + c];
          sum += term;
          product += term * difference;
        }
        sums[c] = sum;
        products[c] = product;
      }
    };
    double* own = chunk.parts + 2 * chunk.index * stride_;
    std::fill_n(own, 2 * stride_, 0.0);
    std::int64_t at = chunk.first;
    for (; at + 4 * width <= chunk.last; at += 4 * width)
      add_rows.template operator()<4>(at, chunk.sums, own, own + stride_);
    for (; at < chunk.last; at += width) add_rows.template operator()<1>(at, chunk.sums, own, own + stride_);
  }

  void join_sums(const Chunk& chunk) const {
    std::copy_n(chunk.parts, 2 * stride_, chunk.sums);
    for (std::int64_t other = 1; other < chunks_; ++other) {
      for (std::int64_t i = 0; i < 2 * stride_; ++i) chunk.sums[i] += chunk.parts[2 * other * stride_ + i];
    }
  }

  void forward(const Launch& launch, const Chunk& chunk) const {
    const T* __restrict x = launch.in<T>(0), * __restrict bias = launch.in<T>(2);
    T* __restrict mean = chunk.factors, * __restrict gain = mean + stride_, * __restrict y = launch.out<T>();
    const auto count = static_cast<double>(positions_ * group_size_);
    for (std::int64_t group = 0, first = 0; group < op_.groups; ++group, first += group_size_) {
      const auto average = [&](const double* of) {
        return std::accumulate(of + first, of + first + group_size_, 0.0) / count;
      };
      const double offset = average(chunk.sums),
                   variance = std::max(average(chunk.products) - offset * offset, 0.0);
      const auto centre = static_cast<T>(origin_of(launch, chunk.sample, group) + offset);
      const auto scale = static_cast<T>(1 / std::sqrt(variance + op_.epsilon));
      std::fill_n(mean + first, group_size_, centre);
      for (std::int64_t c = first; c < first + group_size_; ++c) gain[c] = scale * launch.in<T>(1)[c];
      if (chunk.index > 0) continue;
      launch.out<T>(1)[chunk.sample * op_.groups + group] = centre;
      launch.out<T>(2)[chunk.sample * op_.groups + group] = scale;
    }
    for (std::int64_t at = chunk.first, width = channels_; at < chunk.last; at += width) {
      for (std::int64_t c = 0; c < width; ++c) y[at + c] = (x[at + c] - mean[c]) * gain[c] + bias[c];
    }
  }

  void backward(const Launch& launch, const Chunk& chunk) const {
    const T* __restrict dy = launch.in<T>(0), * __restrict weight = launch.in<T>(1), * __restrict x = launch.in<T>(2);
    T* __restrict mean = chunk.factors, * __restrict gain = mean + stride_, * __restrict dx = launch.out<T>();
    T* __restrict slope = gain + stride_, * __restrict shift = slope + stride_;
    const auto count = static_cast<double>(positions_ * group_size_);
    for (std::int64_t group = 0, first = 0; group < op_.groups; ++group, first += group_size_) {
      const double scale = launch.in<T>(4)[chunk.sample * op_.groups + group];
      const auto weighted = [&](const double* of) {
        return std::inner_product(of + first, of + first + group_size_, weight + first, 0.0) * scale / count;
      };
      std::fill_n(mean + first, group_size_, origin_of(launch, chunk.sample, group));
      std::fill_n(shift + first, group_size_, static_cast<T>(weighted(chunk.sums)));
      std::fill_n(slope + first, group_size_, static_cast<T>(weighted(chunk.products) * scale * scale));
      for (std::int64_t c = first; c < first + group_size_; ++c) {
        gain[c] = static_cast<T>(scale * weight[c]);
        if (chunk.index > 0) continue;
        launch.out<T>(1)[chunk.sample * channels_ + c] = static_cast<T>(chunk.products[c] * scale);
        launch.out<T>(2)[chunk.sample * channels_ + c] = static_cast<T>(chunk.sums[c]);
      }
    }
    for (std::int64_t at = chunk.first, width = channels_; at < chunk.last; at += width) {
      for (std::int64_t c = 0; c < width; ++c)
        dx[at + c] = dy[at + c] * gain[c] - (x[at + c] - mean[c]) * slope[c] - shift[c];
    }
  }

  GroupNormImages op_;
  std::int64_t positions_, channels_, group_size_, chunks_;
  Tasks tasks_;
  std::int64_t stride_;  // The stride of the rows in the workspace.
};

}  // namespace

std::unique_ptr<Kernel> cpu_group_norm(const Op& op, const Signature& signature) {
  return with_real_type(signature.inputs[0].dtype, [&]<class T>(T) -> std::unique_ptr<Kernel> {
    return std::make_unique<GroupNormOnCpu<T>>(static_cast<const GroupNormImages&>(op),
                                               signature.inputs[0].shape);
  });
}

}  // namespace tare::HWY_NAMESPACE

namespace tare {

TARE_SIMD_KERNEL(GroupNormImages, cpu_group_norm, {.widen = Widen::halves})

}  // namespace tare
