// A block takes a row at a time, in three sweeps: the maximum, the sum of exponentials, the result.
#include <bit>
#include <cmath>
#include <type_traits>

#include "common/checks.h"
#include "kernels/launch.cuh"
#include "softmax/op.h"

namespace tare::cuda {
namespace {

using Result = Softmax::Result;
constexpr int most_threads = 512;

/// Every thread of the block gets the same result.
template <class T, class Merge>
__device__ T across_block(T value, Merge merge) {
  __shared__ T of_warp[most_threads / warp_size];
  for (int gap = warp_size / 2; gap > 0; gap /= 2)
    value = merge(value, __shfl_xor_sync(0xFFFFFFFFU, value, gap));
  if (threadIdx.x % warp_size == 0) of_warp[threadIdx.x / warp_size] = value;
  __syncthreads();
  value = of_warp[0];
  for (unsigned warp = 1; warp < blockDim.x / warp_size; ++warp) value = merge(value, of_warp[warp]);
  __syncthreads();  // The next row writes of_warp again.
  return value;
}

/// Calls `f(i, x[i])` for this thread's share of a row, and stores the results in `y` if there is one.
template <class T, class F>
__device__ void sweep(const T* x, std::int64_t classes, std::type_identity_t<T>* y, F f) {
  constexpr int width = run_width_of<T>;
  const std::int64_t rest = classes / width * width;
  for (std::int64_t first = threadIdx.x * width; first < rest; first += blockDim.x * width) {
    FullRun<T> run = load_run(x + first);
    for (int k = 0; k < width; ++k) run.each[k] = f(first + k, run.each[k]);
    if (y != nullptr) store_run(y + first, run);
  }
  if (const std::int64_t i = rest + threadIdx.x; i < classes) {
    const T result = f(i, x[i]);
    if (y != nullptr) y[i] = result;
  }
}

template <class T>
struct Rows {
  std::int64_t count, classes;
  T smoothing;
  const T* logits;
  const std::int64_t* labels;
  const T* loss_gradients;
  T* output;
};

template <class T>
__global__ void __launch_bounds__(most_threads) softmax_rows(Result result, Rows<T> rows, StatusRef status) {
  for (std::int64_t row = blockIdx.x; row < rows.count; row += gridDim.x) {
    const T* x = rows.logits + row * rows.classes;
    T top = -INFINITY;
    sweep(x, rows.classes, nullptr, [&](std::int64_t, T logit) { return top = std::fmax(top, logit); });
    top = across_block(top, [](T a, T b) { return std::fmax(a, b); });
    T total = 0;
    sweep(x, rows.classes, nullptr, [&](std::int64_t, T logit) { return total += std::exp(logit - top); });
    total = across_block(total, [](T a, T b) { return a + b; });

    const T spread = rows.smoothing / static_cast<T>(rows.classes);
    const std::int64_t label = rows.labels != nullptr ? rows.labels[row] : 0;
    const bool valid = label >= 0 && label < rows.classes;
    if (!valid && threadIdx.x == 0) report(status, label, rows.classes);
    if (result == Result::loss) {
      const T own = valid ? x[label] : 0;
      T gaps = 0;
      if (rows.smoothing > 0) {
        sweep(x, rows.classes, nullptr, [&](std::int64_t, T logit) { return gaps += own - logit; });
        gaps = across_block(gaps, [](T a, T b) { return a + b; });
      }
      if (threadIdx.x == 0) rows.output[row] = valid ? std::log(total) - (own - top) + spread * gaps : 0;
      continue;
    }

    const T log_total = std::log(total);
    const T scale = result != Result::loss_gradient ? 1 : valid ? rows.loss_gradients[row] : 0;
    sweep(x, rows.classes, rows.output + row * rows.classes, [&](std::int64_t i, T logit) {
      const T target = spread + (result == Result::loss_gradient && i == label ? 1 - rows.smoothing : 0);
      return result == Result::log_probabilities ? (logit - top) - log_total
                                                 : scale * (std::exp(logit - top) / total - target);
    });
  }
}

class SoftmaxOnGpu final : public Kernel {
 public:
  SoftmaxOnGpu(const Softmax& op, const Signature& signature)
      : result_(op.result), smoothing_(op.smoothing), logits_(signature.inputs[0]) {}

  void run(const Launch& launch) const override {
    const std::int64_t classes = logits_.shape[-1];
    const std::int64_t count = logits_.shape.elements() / classes;
    const auto threads =
        std::clamp<std::uint64_t>(std::bit_ceil<std::uint64_t>(classes / 4), warp_size, most_threads);
    with_real_type(logits_.dtype, [&]<class T>(T) {
      const Rows<T> rows{count,
                         classes,
                         static_cast<T>(smoothing_),
                         launch.in<T>(0),
                         launch.inputs.size() > 1 ? launch.in<std::int64_t>(1) : nullptr,
                         launch.inputs.size() > 2 ? launch.in<T>(2) : nullptr,
                         launch.out<T>()};
      launch_kernel(softmax_rows<T>, grid_for(count, 1, threads), launch, result_, rows, launch.status);
    });
  }

 private:
  Result result_;
  double smoothing_;
  TensorSpec logits_;
};

const KernelFor<Softmax, SoftmaxOnGpu> registration(DeviceType::cuda, {.widen = Widen::all});

}  // namespace
}  // namespace tare::cuda
