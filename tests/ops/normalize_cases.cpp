#include <cmath>

#include "dispatch/elementwise.h"
#include "normalize/normalize.h"
#include "ops/harness.h"

namespace tare::test {
namespace {

constexpr double epsilon = 0.25;

/// Statistics are over the axes that are 1 in `kept`, and over the positions where `counts` holds.
Array normalized(const Arrays& x, const Shape& kept, const std::function<bool(const Index&)>& counts) {
  const auto total_of = [&](const std::function<double(const Index&)>& term) {
    Array totals{kept, std::vector<double>(kept.elements())};
    for_each_index(x[0].shape, [&](const Index& i) { totals[i] += counts(i) ? term(i) : 0; });
    return totals;
  };
  const Array count = total_of([](const Index&) { return 1; });
  const Array mean = total_of([&](const Index& i) { return x[0][i] / count[i]; });
  const Array variance = total_of([&](const Index& i) { return std::pow(x[0][i] - mean[i], 2) / count[i]; });
  return Array::of(x[0].shape, [&](const Index& i) {
    return counts(i) ? (x[0][i] - mean[i]) / std::sqrt(variance[i] + epsilon) * x[1][i] + x[2][i] : 0;
  });
}

Array over_root_mean_square(const Arrays& x) {
  const Shape& shape = x[0].shape;
  const Shape rows = join(shape.slice(0, shape.rank() - 1), {1});
  Array mean{rows, std::vector<double>(rows.elements())};
  for_each_index(shape,
                 [&](const Index& i) { mean[i] += x[0][i] * x[0][i] / static_cast<double>(shape[-1]); });
  return Array::of(shape, [&](const Index& i) { return x[0][i] / std::sqrt(mean[i] + epsilon) * x[1][i]; });
}

Tensor wide(const Tensor& x) { return x.to(compute_type(x.dtype())); }

const Family normalize_cases("Normalize", [](const Family::Add& add) {
  const auto all = [](const Index&) { return true; };
  // cuDNN has an engine for 8 channels, and none for 5. On a GPU, the larger shapes need several rows for
  // each thread, several warps for each row, and more than the registers hold.
  for (const Shape& shape : {Shape{3, 2, 3, 8},
                             {7, 5},
                             {1, 8},
                             {0, 4},
                             {700, 1},
                             {601, 16},
                             {19, 520},
                             {3, 1027},
                             {2, 4096},
                             {2, 4099}}) {
    const Shape channels{shape[-1]};
    const std::vector<Input> inputs{real(shape), real(channels), real(channels)};
    add({"batch_norm_" + label(shape), inputs,
         [](const Tensors& x) { return batch_norm(x[0], wide(x[1]), wide(x[2]), epsilon).y; },
         [=](const Arrays& x) { return normalized(x, channels, all); }, shape.elements() / shape[-1] + 1});
    add({"layer_norm_" + label(shape), inputs,
         [](const Tensors& x) { return layer_norm(x[0], wide(x[1]), wide(x[2]), epsilon); },
         [=](const Arrays& x) { return normalized(x, join(shape.slice(0, shape.rank() - 1), {1}), all); },
         shape.elements() / shape[-1] + shape[-1]});
    add({"rms_norm_" + label(shape),
         {real(shape), real(channels)},
         [](const Tensors& x) { return layer_norm(x[0], wide(x[1]), {}, epsilon); },
         over_root_mean_square,
         shape.elements() / shape[-1] + shape[-1]});
  }
  add({"batch_norm_padded",
       {real({5, 4, 4}), real({4}), real({4}), integers({5}, 0, 5)},
       [](const Tensors& x) {
         return batch_norm(with_lengths(x[0], x[3]), wide(x[1]), wide(x[2]), epsilon).y;
       },
       [](const Arrays& x) {
         return normalized(x, {4},
                           [&](const Index& i) { return static_cast<double>(i[1]) < x[3].values[i[0]]; });
       },
       20});
});

}  // namespace
}  // namespace tare::test
