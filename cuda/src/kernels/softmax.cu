// Softmax, log-softmax, cross-entropy and their gradients. A row of up to 12,288 logits is read once and kept
// in registers. A longer row is processed in tiles, with a running maximum. All its tiles but one are then
// read a second time, mostly from the L2 cache.
#include <cmath>

#include "dispatch/elementwise.h"
#include "kernels/rows.cuh"
#include "softmax/op.h"

namespace tare::cuda {
namespace {

using Result = Softmax::Result;
constexpr int most_lanes = 512;

/// With two blocks on a multiprocessor, one can load while the other computes. That leaves each thread 64
/// registers, which is too few for float64's exponential.
template <class Stored>
constexpr int resident_blocks = sizeof(Stored) < sizeof(double) ? 2 : 1;
template <class Stored, int width>
constexpr int held = (width > 1 ? 96 : 64) / sizeof(Computed<Stored>);
/// The elements that a thread holds of each of the two rows that the gradient reads.
template <class Stored, int width>
constexpr int held_twice = (width > 1 ? 64 : 32) / sizeof(Computed<Stored>);

/// An array with one number for each row. With 16-bit logits, its dtype is either theirs or float32.
template <class Stored>
struct PerRow {
  using T = Computed<Stored>;

  __device__ T get(std::int64_t row) const {
    return is_wide ? static_cast<const T*>(data)[row] : static_cast<T>(static_cast<const Stored*>(data)[row]);
  }
  __device__ void set(std::int64_t row, T value) const {
    if (is_wide) {
      static_cast<T*>(data)[row] = value;
    } else {
      static_cast<Stored*>(data)[row] = static_cast<Stored>(value);
    }
  }

  void* data;
  bool is_wide;
};

struct Labels {
  __device__ std::int64_t operator[](std::int64_t row) const {
    if (dtype == int64) return static_cast<const std::int64_t*>(data)[row];
    return dtype == int32 ? static_cast<const std::int32_t*>(data)[row]
                          : static_cast<const std::uint8_t*>(data)[row];
  }

  const void* data;
  DType dtype;
};

/// Operands that an op does not have are null.
template <class Stored>
struct Operands {
  const Stored* logits;
  Stored* output;
  Labels labels;
  PerRow<Stored> losses, loss_gradients;
  Computed<Stored> smoothing, spread;  ///< The spread is the smoothing's share for each class.
};

/// Returns `logit - shift`, but 0 for an infinite logit, which is the maximum and takes all the probability.
template <class T>
__device__ T shifted(T logit, T shift) {
  return logit == INFINITY ? 0 : logit - shift;
}

template <class Stored, int width, bool logarithms>
__global__ void __launch_bounds__(most_lanes, resident_blocks<Stored>)
    softmax(const __grid_constant__ Rows rows, const __grid_constant__ Operands<Stored> a, StatusRef status) {
  using T = Computed<Stored>;
  using Own = Share<width, held<Stored, width>>;
  for_each_row<width, held<Stored, width>>(rows, [&](std::int64_t row, Own share) {
    const Stored* x = a.logits + row * rows.length;
    const bool has_label = a.labels.data != nullptr && share.length > 0;
    const std::int64_t given = has_label ? a.labels[row] : -1;
    const int label = given >= 0 && given < rows.length ? static_cast<int>(given) : -1;
    if (has_label && label < 0 && share.first == 0) report(status, given, rows.length);
    const T own = label >= 0 ? static_cast<T>(x[label]) : 0;

    typename Own::template Values<T> values;
    T top = -INFINITY, shift = 0, total = 0, gaps = 0;
    // Go backwards, so that the tile left in the registers is a full one.
#pragma unroll 1
    for (int i = rows.tiles - 1; i >= 0; --i) {
      const Own tile = share.of_tile(i);
      values = tile.load_values(x);
      T highest = top;
      tile.for_each([&](int j, int k) { highest = std::fmax(highest, values.runs[j].each[k]); });
      // With label smoothing, each other class's loss is the label's loss plus the gap between their logits.
      if (a.smoothing > 0) tile.for_each([&](int j, int k) { gaps += own - values.runs[j].each[k]; });
      highest = across_row(highest, rows.lanes, [](T p, T q) { return std::fmax(p, q); });
      shift = highest > -INFINITY ? highest : 0;  // A tile may be masked out entirely.
      total *= std::exp(shifted(top, shift));
      top = highest;
      tile.for_each([&](int j, int k) {
        T& value = values.runs[j].each[k];
        const T term = std::exp(shifted(value, shift));
        total += term;
        if constexpr (!logarithms) value = term;
      });
    }
    total = sum_across_row(total, rows.lanes);
    if (a.smoothing > 0) gaps = sum_across_row(gaps, rows.lanes);

    // The output may overwrite the logits, so from here on only the thread that writes the label's position
    // can trust `own`.
    const bool has_own = has_label && share.holds(label >= 0 ? label : 0);
    if (has_own && a.losses.data != nullptr)
      a.losses.set(row, label >= 0 ? std::log(total) - shifted(own, shift) + a.spread * gaps : 0);
    if (a.output == nullptr) return;

    Stored* y = a.output + row * rows.length;
    const T scale = a.labels.data == nullptr ? 1 : label >= 0 ? a.loss_gradients.get(row) : 0;
    const T factor = scale / total, less = logarithms ? std::log(total) : scale * a.spread;
#pragma unroll 1
    for (int i = 0; i < rows.tiles; ++i) {
      const Own tile = share.of_tile(i);
      if (i > 0) values = tile.load_values(x);
      if (i > 0 && !logarithms)
        tile.for_each(
            [&](int j, int k) { values.runs[j].each[k] = std::exp(shifted(values.runs[j].each[k], shift)); });
      tile.store(y, [&](int j, int k) {
        const T value = values.runs[j].each[k];
        // A row with no weight in the loss may contain anything, even NaN, so write exact zeros.
        return logarithms ? shifted(value, shift) - less : scale == 0 ? 0 : value * factor - less;
      });
    }
    if (has_own && scale != 0)
      y[label] =
          static_cast<Stored>(std::exp(shifted(own, shift)) * factor - less - scale * (1 - a.smoothing));
  });
}

/// Computes the input's gradient from `y`, the result of softmax or log_softmax.
template <class Stored, int width, bool logarithms>
__global__ void __launch_bounds__(most_lanes, resident_blocks<Stored>)
    softmax_gradient(const __grid_constant__ Rows rows, const Stored* dy, const Stored* y, Stored* dx) {
  using T = Computed<Stored>;
  using Own = Share<width, held_twice<Stored, width>>;
  for_each_row<width, held_twice<Stored, width>>(rows, [&](std::int64_t row, Own share) {
    const std::int64_t start = row * rows.length;
    typename Own::template Loaded<Stored> gradients, results;
    const auto load = [&](Own tile) {
      gradients = tile.load(dy + start);
      results = tile.load(y + start);
    };
    T total = 0;
#pragma unroll 1
    for (int i = rows.tiles - 1; i >= 0; --i) {
      load(share.of_tile(i));
      share.of_tile(i).for_each(
          [&](int j, int k) { total += gradients.runs[j][k] * (logarithms ? 1 : results.runs[j][k]); });
    }
    total = sum_across_row(total, rows.lanes);
#pragma unroll 1
    for (int i = 0; i < rows.tiles; ++i) {
      if (i > 0) load(share.of_tile(i));
      share.of_tile(i).store(dx + start, [&](int j, int k) {
        const T gradient = gradients.runs[j][k], result = results.runs[j][k];
        return logarithms ? gradient - std::exp(result) * total : result * (gradient - total);
      });
    }
  });
}

/// The operands that have the shape of the logits.
Specs matrices_of(Result result, const Signature& signature) {
  Specs matrices{signature.inputs[0]};
  if (Softmax::is_gradient(result)) matrices.push_back(signature.inputs[1]);
  if (result != Result::loss) matrices.push_back(signature.outputs[0]);
  return matrices;
}

class SoftmaxOnGpu final : public Kernel {
 public:
  SoftmaxOnGpu(const Softmax& op, const Signature& signature)
      : result_(op.result),
        smoothing_(op.smoothing),
        label_type_(result_ >= Result::loss ? signature.inputs[1].dtype : int64),
        classes_(signature.inputs[0].shape[-1]),
        count_(signature.inputs[0].shape.elements() / classes_),
        layout_(signature.inputs[0].dtype, classes_, matrices_of(result_, signature)) {
    if (classes_ > 1 << 30) {
      fail<ShapeError>("{}: got an axis of {} elements, but on a GPU it may have at most {}", op.name(),
                       classes_, 1 << 30);
    }
    const DType per_row = (result_ == Result::loss ? signature.outputs : signature.inputs).back().dtype;
    has_wide_losses_ = per_row == compute_type(per_row);
  }

  void run(const Launch& launch) const override {
    layout_.apply([&]<class Stored, int width>(Stored, Addressing<int, width>) {
      Softmax::is_gradient(result_) ? backward<Stored, width>(launch) : forward<Stored, width>(launch);
    });
  }

 private:
  template <class Stored, int width>
  void forward(const Launch& launch) const {
    using T = Computed<Stored>;
    const bool gives_loss = result_ == Result::loss || result_ == Result::loss_and_gradient;
    const Operands<Stored> operands{launch.in<Stored>(0),
                                    result_ != Result::loss ? launch.out<Stored>() : nullptr,
                                    {launch.inputs.size() > 1 ? launch.inputs[1] : nullptr, label_type_},
                                    {gives_loss ? launch.outputs.back() : nullptr, has_wide_losses_},
                                    {launch.inputs.size() > 2 ? launch.inputs[2] : nullptr, has_wide_losses_},
                                    static_cast<T>(smoothing_),
                                    static_cast<T>(smoothing_ / static_cast<double>(classes_))};
    const Rows rows(count_, classes_, width, held<Stored, width>, most_lanes);
    launch_kernel(
        result_ == Result::log_probabilities ? softmax<Stored, width, true> : softmax<Stored, width, false>,
        rows.grid(), launch, rows, operands, launch.status);
  }

  template <class Stored, int width>
  void backward(const Launch& launch) const {
    const Rows rows(count_, classes_, width, held_twice<Stored, width>, most_lanes);
    launch_kernel(result_ == Result::log_probabilities_gradient ? softmax_gradient<Stored, width, true>
                                                                : softmax_gradient<Stored, width, false>,
                  rows.grid(), launch, rows, launch.in<Stored>(0), launch.in<Stored>(1),
                  launch.out<Stored>());
  }

  Result result_;
  double smoothing_;
  DType label_type_;
  std::int64_t classes_, count_;
  RowLayout layout_;
  bool has_wide_losses_;
};

const KernelFor<Softmax, SoftmaxOnGpu> registration(DeviceType::cuda);

}  // namespace
}  // namespace tare::cuda
