#include "index/arange.h"

#include <tare/ops/index.h>

#include "dispatch/elementwise.h"
#include "host/parallel.h"
#include "replica/samples.h"
#include "replica/whole_batch.h"

namespace tare {
namespace {

/// Returns the number of values in an integer range. It is exact for any int64 arguments whose result could
/// be a tensor's size.
double whole_count(std::int64_t start, std::int64_t stop, std::int64_t step) {
  if (step > 0 ? stop <= start : stop >= start) return 0;
  const auto distance = [](std::uint64_t from, std::uint64_t to) { return to - from; };
  const std::uint64_t further =
      step > 0 ? (distance(start, stop) - 1) / step : (distance(stop, start) - 1) / distance(step, 0);
  return static_cast<double>(further) + 1;
}

class ArangeOnCpu final : public Kernel {
 public:
  ArangeOnCpu(const Arange& op, const Signature& signature)
      : values_(op.values), result_(signature.outputs[0]) {}

  void run(const Launch& launch) const override {
    with_compute_type(result_.dtype, [&]<class T>(T) {
      parallel_for(result_.shape[0], 1, [&](std::int64_t first, std::int64_t last) {
        const Progression values = values_;
        T* y = launch.out<T>();
        for (std::int64_t i = first; i < last; ++i) y[i] = values.at<T>(i);
      });
    });
  }

 private:
  Progression values_;
  TensorSpec result_;
};

const KernelFor<Arange, ArangeOnCpu> arange_on_cpu(DeviceType::cpu, {.widen = Widen::all});

}  // namespace

Tensor arange(Scalar start, Scalar stop, Scalar step, const ArangeOptions& options) {
  const bool is_whole = std::max({start.kind(), stop.kind(), step.kind()}) != Scalar::Kind::floating;
  const DType dtype = options.dtype.value_or(is_whole ? int64 : float32);
  if (dtype == boolean) fail<TypeError>("arange: got bool, expected a numeric type");
  if (step.as<double>() == 0) fail<ValueError>("arange: the step must not be 0");

  Progression values{is_whole, 0, 0, start.as<double>(), step.as<double>()};
  double steps = std::ceil((stop.as<double>() - values.start) / values.step);
  if (is_whole) {
    values.whole_start = start.as<std::uint64_t>();
    values.whole_step = step.as<std::uint64_t>();
    steps = whole_count(start.as<std::int64_t>(), stop.as<std::int64_t>(), step.as<std::int64_t>());
  }
  if (!(steps < 0x1p53) || !std::isfinite(values.step)) {
    fail<ValueError>("arange: cannot count from {} to {} in steps of {}", start, stop, step);
  }

  const auto count = static_cast<std::int64_t>(std::max(steps, 0.0));
  for (const std::int64_t i : {std::int64_t{0}, std::int64_t{1}, count - 1}) {
    if (i < 0 || i >= count) continue;
    require_representable("arange", is_whole ? Scalar(values.at<std::int64_t>(i)) : values.at<double>(i),
                          dtype);
  }

  // A range that numbers the samples of a split batch must give them the numbers that they have in the whole
  // batch.
  AxisPlace samples;
  if (WholeBatch* whole = active_comparison()) {
    whole->compare("arange", values.start);
    whole->compare("arange", values.step);
    samples = whole->find_samples({count});
    const std::int64_t before = samples ? whole->offset_of(Split::active()->shard()) * samples.inner : 0;
    values.start += static_cast<double>(before) * values.step;
    values.whole_start += static_cast<std::uint64_t>(before) * values.whole_step;
  }
  const NotCompared not_compared;
  const Tensor y = dispatch(Arange(values, count, dtype), {}, {empty({count}, {dtype, options.device})})[0];
  return samples ? with_samples(y, samples, Split::active()->shard()) : y;
}

Tensor arange(Scalar stop, const ArangeOptions& options) { return arange(0, stop, 1, options); }

}  // namespace tare
