// The CPU kernels for BatchNorm's statistics and for LayerNorm. Each kernel reads its input from memory only
// once.
#include "host/tasks.h"
#include "normalize/op.h"
#include "simd/pack.h"

namespace tare::HWY_NAMESPACE {
namespace {

/// Sums the differences from the first row, and their squares, in float64, which has enough digits to survive
/// the cancellation in the variance. The shape alone decides how the work is divided, so the result does not
/// depend on the number of threads.
template <class Stored>
class MomentsOnCpu final : public Kernel {
 public:
  explicit MomentsOnCpu(const Shape& shape)
      : channels_(shape[-1]),
        count_(shape.elements()),
        width_(channels_ * std::max<std::int64_t>(256 / channels_, 1)),
        tasks_(std::clamp<std::int64_t>(count_ / width_ / 128, 1, 32)) {
    workspace_bytes = (2 * tasks_ + 1) * width_ * sizeof(double);
  }

  void run(const Launch& launch) const override {
    const auto* x = launch.in<Stored>(0);
    auto* origin = static_cast<double*>(launch.workspace);
    for (std::int64_t i = 0; i < width_; ++i) origin[i] = static_cast<float>(x[i % channels_]);
    const std::int64_t rows = ceil_div(count_, width_);
    Tasks(tasks_, count_ / tasks_).run([&](std::int64_t /*worker*/, std::int64_t task) {
      double* sums = origin + (2 * task + 1) * width_;
      std::fill_n(sums, 2 * width_, 0.0);
      std::int64_t at = rows * task / tasks_ * width_;
      const std::int64_t end = std::min(rows * (task + 1) / tasks_ * width_, count_);
      for (; at + 4 * width_ <= end; at += 4 * width_)
        add_rows<4>(x + at, width_, origin, sums, sums + width_);
      for (; at < end; at += width_)
        add_rows<1>(x + at, std::min(width_, end - at), origin, sums, sums + width_);
    });
    double *sums = origin + width_, *squares = sums + width_;
    for (std::int64_t task = 1; task < tasks_; ++task) {
      for (std::int64_t i = 0; i < 2 * width_; ++i) sums[i] += sums[2 * task * width_ + i];
    }
    const double share = static_cast<double>(channels_) / static_cast<double>(count_);
    for (std::int64_t c = 0; c < channels_; ++c) {
      double sum = 0, square = 0;
      for (std::int64_t i = c; i < width_; i += channels_) sum += sums[i], square += squares[i];
      launch.out<float>(0)[c] = static_cast<float>(origin[c] + sum * share);
      launch.out<float>(1)[c] = static_cast<float>(std::max((square - sum * sum * share) * share, 0.0));
    }
  }

 private:
  template <int rows>
  static void add_rows(const Stored* x, std::int64_t width, const double* origin, double* sums,
                       double* squares) {
    using Doubles = Pack<double>;
    std::int64_t i = 0;
    for (; i + Doubles::size <= width; i += Doubles::size) {
      Doubles sum = Doubles::load(sums + i), square = Doubles::load(squares + i);
      for (int row = 0; row < rows; ++row) {
        const Doubles difference = Doubles::load(x + row * width + i) - Doubles::load(origin + i);
        sum = sum + difference;
        square.add_product(difference, difference);
      }
      sum.store(sums + i);
      square.store(squares + i);
    }
    for (; i < width; ++i) {
      for (int row = 0; row < rows; ++row) {
        const double difference = static_cast<float>(x[row * width + i]) - origin[i];
        sums[i] += difference;
        squares[i] += difference * difference;
      }
    }
  }

  std::int64_t channels_, count_;
  std::int64_t width_;  // Several short rows are treated as one row of this width.
  std::int64_t tasks_;
};

template <class Stored>
class LayerNormOnCpu final : public Kernel {
  using T = Computed<Stored>;
  using Pack = HWY_NAMESPACE::Pack<T>;

 public:
  LayerNormOnCpu(const LayerNormRows& op, const Shape& shape)
      : is_forward_(op.pass == LayerNormRows::Pass::forward),
        centres_(op.centres),
        epsilon_(static_cast<T>(op.epsilon)),
        width_(shape[-1]),
        rows_(shape.elements() / width_),
        parts_(op.parts) {}

  void run(const Launch& launch) const override {
    const std::int64_t tasks = is_forward_ ? rows_ : parts_;
    parallel_for(tasks, 4 * width_ * rows_ / tasks, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t task = first; task < last; ++task)
        is_forward_ ? forward(launch, task) : backward(launch, task);
    });
  }

 private:
  /// Returns the mean of `term(i, lanes)` over a row.
  template <class Term>
  T mean_of(Term term) const {
    constexpr std::int64_t stretch = 1024;  // Short enough to sum accurately in T.
    double all = 0;
    for (std::int64_t first = 0; first < width_; first += stretch) {
      Pack part = 0;
      for_packs<T>(first, std::min(first + stretch, width_), [&](std::int64_t i, std::int64_t lanes) {
        part = part +
               (lanes == Pack::size ? term(i, lanes) : choose(Pack::first(lanes), term(i, lanes), Pack(0)));
      });
      all += part.sum();
    }
    return static_cast<T>(all / static_cast<double>(width_));
  }

  [[gnu::flatten]] void forward(const Launch& launch, std::int64_t row) const {
    const Stored* x = launch.in<Stored>(0) + row * width_;
    const T *weight = launch.in<T>(1), *bias = centres_ ? launch.in<T>(2) : nullptr;
    Stored* y = launch.out<Stored>() + row * width_;
    // The mean is computed relative to the first value, so that a large offset loses no precision and a
    // constant row gives exactly 0.
    const auto origin = static_cast<T>(x[0]);
    const auto offset = [&](auto i, auto lanes) { return Pack::load(x + i, lanes) - origin; };
    const T mean = centres_ ? origin + mean_of(offset) : 0;
    const auto centred = [&](auto i, auto lanes) { return Pack::load(x + i, lanes) - mean; };
    const T scale =
        1 / std::sqrt(mean_of([&](auto i, auto lanes) { return centred(i, lanes) * centred(i, lanes); }) +
                      epsilon_);
    for_packs<T>(0, width_, [&](std::int64_t i, std::int64_t lanes) {
      const Pack shift = centres_ ? Pack::load(bias + i, lanes) : 0;
      (centred(i, lanes) * scale * Pack::load(weight + i, lanes) + shift).store(y + i, lanes);
    });
    launch.out<T>(1)[row] = mean;
    launch.out<T>(2)[row] = scale;
  }

  [[gnu::flatten]] void backward(const Launch& launch, std::int64_t part) const {
    const T* weight = launch.in<T>(2);
    T *dweight = launch.out<T>(1) + part * width_, *dbias = launch.out<T>(2) + part * width_;
    std::fill_n(dweight, width_, T{});
    std::fill_n(dbias, width_, T{});
    for (std::int64_t row = rows_ * part / parts_; row < rows_ * (part + 1) / parts_; ++row) {
      const Stored *dy = launch.in<Stored>(0) + row * width_, *x = launch.in<Stored>(1) + row * width_;
      Stored* dx = launch.out<Stored>() + row * width_;
      const T mean = launch.in<T>(3)[row], scale = launch.in<T>(4)[row];
      const auto normed = [&](auto i, auto lanes) { return (Pack::load(x + i, lanes) - mean) * scale; };
      const auto scaled = [&](auto i, auto lanes) {
        return Pack::load(dy + i, lanes) * Pack::load(weight + i, lanes);
      };
      const T shift = centres_ ? mean_of(scaled) : 0;
      const T slope = mean_of([&](auto i, auto lanes) { return scaled(i, lanes) * normed(i, lanes); });
      for_packs<T>(0, width_, [&](std::int64_t i, std::int64_t lanes) {
        const Pack gradient = Pack::load(dy + i, lanes), value = normed(i, lanes);
        ((scaled(i, lanes) - shift - value * slope) * scale).store(dx + i, lanes);
        (Pack::load(dweight + i, lanes) + gradient * value).store(dweight + i, lanes);
        (Pack::load(dbias + i, lanes) + gradient).store(dbias + i, lanes);
      });
    }
  }

  bool is_forward_, centres_;
  T epsilon_;
  std::int64_t width_, rows_, parts_;
};

}  // namespace

std::unique_ptr<Kernel> cpu_moments(const Op& /*op*/, const Signature& signature) {
  const auto& [dtype, shape, strides, offset] = signature.inputs[0];
  if (dtype == bfloat16) return std::make_unique<MomentsOnCpu<BFloat16>>(shape);
  if (dtype == float16) return std::make_unique<MomentsOnCpu<Float16>>(shape);
  return std::make_unique<MomentsOnCpu<float>>(shape);
}

std::unique_ptr<Kernel> cpu_layer_norm(const Op& op, const Signature& signature) {
  return with_stored_type(signature.inputs[0].dtype, [&]<class Stored>(Stored) -> std::unique_ptr<Kernel> {
    return std::make_unique<LayerNormOnCpu<Stored>>(static_cast<const LayerNormRows&>(op),
                                                    signature.inputs[0].shape);
  });
}

}  // namespace tare::HWY_NAMESPACE

namespace tare {
TARE_SIMD_KERNEL(ChannelMoments, cpu_moments, {})
TARE_SIMD_KERNEL(LayerNormRows, cpu_layer_norm, {})
}  // namespace tare
