// The CPU kernel for Resample. A task is one row of a result, and channels fill the SIMD lanes.
#include "host/tasks.h"
#include "resample/op.h"
#include "simd/pack.h"

namespace tare::HWY_NAMESPACE {
namespace {

template <class Stored>
class ResampleOnCpu final : public Kernel {
  using T = Computed<Stored>;
  using Pack = HWY_NAMESPACE::Pack<T>;
  using Problem = ResampleProblem<T>;
  using Taps = typename Problem::Taps;

 public:
  ResampleOnCpu(const Resample& op, const Signature& signature)
      : problem_(op, signature),
        tasks_(problem_.results * problem_.rows.outputs, 4 * problem_.columns.outputs * problem_.channels),
        blends_rows_(op.regions == Resample::Regions::same && problem_.rows.width > 1 &&
                     problem_.columns.outputs * problem_.columns.width >= problem_.columns.inputs),
        line_(padded<float>(blends_rows_ ? problem_.columns.inputs * problem_.channels
                            : op.regions == Resample::Regions::pasted
                                ? problem_.columns.outputs * problem_.channels
                                : 0)) {
    workspace_bytes = tasks_.workers() * line_ * sizeof(T);
  }

  void run(const Launch& launch) const override {
    const Problem p = problem_.of(launch);
    const std::int64_t length = p.columns.outputs * p.channels;
    tasks_.run([&](std::int64_t worker, std::int64_t task) {
      T* line = static_cast<T*>(launch.workspace) + worker * line_;
      Stored* y = launch.out<Stored>() + task * length;
      const bool adds = p.regions == Resample::Regions::pasted;
      if (adds) std::fill_n(line, length, T{});
      p.for_each_region(task / p.rows.outputs, [&](std::int64_t region, std::int64_t offset) {
        const Stored* x = launch.in<Stored>(0) + offset;
        const Taps rows = p.rows.of(region, task % p.rows.outputs);
        if (adds) return rows.first < rows.last ? along_row<true>(p, region, rows, x, line) : void();
        if (!blends_rows_) return along_row<false>(p, region, rows, x, y);
        // Most of each input row is read, so the rows are blended once instead of separately for each pixel.
        static constexpr T one = 1;
        const Taps only{0, 1, &one};
        weighted_sum<false>(x, rows, p.columns.inputs * p.channels, only, p.columns.inputs * p.channels,
                            line);
        along_row<false>(p, region, only, line, y);
      });
      if (adds) copy_run(line, length, y);
    });
  }

 private:
  template <bool adds, class From, class To>
  [[gnu::noinline, gnu::flatten]] static void along_row(const Problem& p, std::int64_t region,
                                                        const Taps rows, const From* x, To* y) {
    const auto table = p.columns;
    const std::int64_t channels = p.channels;
    for (std::int64_t column = 0; column < table.outputs; ++column) {
      const Taps columns = table.of(region, column);
      if (!adds || columns.first < columns.last)
        weighted_sum<adds>(x, rows, table.inputs * channels, columns, channels, y + column * channels);
    }
  }

  /// Computes one weighted sum of pixels. Each pixel has `channels` elements, and rows are `stride` apart.
  template <bool adds, class From, class To>
  static void weighted_sum(const From* x, const Taps& rows, std::int64_t stride, const Taps& columns,
                           std::int64_t channels, To* y) {
    const auto block = [&]<int packs>(std::int64_t first, auto lanes) {
      Pack totals[packs];
      for (int k = 0; k < packs; ++k)
        totals[k] = adds ? Pack::load(y + first + k * Pack::size, lanes) : Pack(0);
      for (int i = rows.first; i < rows.last; ++i) {
        for (int j = columns.first; j < columns.last; ++j) {
          const T weight = rows.weights[i - rows.first] * columns.weights[j - columns.first];
          if (weight == 0) continue;
          const From* pixel = x + i * stride + j * channels + first;
          for (int k = 0; k < packs; ++k)
            totals[k].add_product(weight, Pack::load(pixel + k * Pack::size, lanes));
        }
      }
      for (int k = 0; k < packs; ++k) totals[k].store(y + first + k * Pack::size, lanes);
    };
    std::int64_t first = 0;
    for (; first + 4 * Pack::size <= channels; first += 4 * Pack::size)
      block.template operator()<4>(first, std::integral_constant<int, Pack::size>());
    for (; first < channels; first += Pack::size) block.template operator()<1>(first, channels - first);
  }

  Problem problem_;
  Tasks tasks_;
  bool blends_rows_;
  std::int64_t line_;  // Elements of workspace for each worker.
};

}  // namespace

std::unique_ptr<Kernel> cpu_resample(const Op& op, const Signature& signature) {
  return with_stored_type(signature.inputs[0].dtype, [&]<class Stored>(Stored) -> std::unique_ptr<Kernel> {
    return std::make_unique<ResampleOnCpu<Stored>>(static_cast<const Resample&>(op), signature);
  });
}

}  // namespace tare::HWY_NAMESPACE

namespace tare {

TARE_SIMD_KERNEL(Resample, cpu_resample, {})

}  // namespace tare
