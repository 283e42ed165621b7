#include <numeric>

#include "ops/convolutions.h"
#include "ops/harness.h"

namespace tare::test {
namespace {

Case convolution(const ConvolutionExample& c, bool with_bias) {
  const Conv2DOptions& o = c.options;
  const auto reference = [=](const Arrays& x) {
    return Array::of(c.result, [&](const Index& i) {
      const std::int64_t first_channel = i[3] / (c.filters[0] / o.groups) * c.filters[3];
      double total = with_bias ? x[2].values[i[3]] : 0;
      const double* weight = &x[1].values[i[3] * c.filters.elements() / c.filters[0]];
      for_each_index(c.filters.slice(1, 4), [&](const Index& tap) {
        const std::int64_t row =
            i[1] * o.strides.height + tap[0] * o.dilation_rate.height - c.padding_before.height;
        const std::int64_t column =
            i[2] * o.strides.width + tap[1] * o.dilation_rate.width - c.padding_before.width;
        const bool inside = row >= 0 && row < c.images[1] && column >= 0 && column < c.images[2];
        total += *weight++ * (inside ? x[0][{i[0], row, column, first_channel + tap[2]}] : 0);
      });
      return total;
    });
  };
  const auto op = [=](const Tensors& x) {
    Conv2DOptions options = o;
    if (with_bias) options.bias = x[2];
    return conv2d(x[0], x[1], options);
  };
  std::vector inputs{real(c.images), real(c.filters)};
  if (with_bias) inputs.push_back(real({c.filters[0]}));
  const std::int64_t taps = c.filters[1] * c.filters[2];
  return {c.name + std::string(with_bias ? "_with_bias" : ""), inputs, op, reference,
          std::max({taps * c.filters[0], taps * c.filters[3], c.result.slice(0, 3).elements()})};
}

const Family convolutions("Convolution", [](const Family::Add& add) {
  for (const ConvolutionExample& example : convolution_examples()) add(convolution(example, true));
  add(convolution(convolution_examples()[0], false));
});

struct Pooling {
  const char* name;
  Shape images, result;
  Size2D size, strides;
  Padding padding = {};
  Size2D padding_before = 0;
};

Case pooling(const Pooling& p, bool is_max) {
  const auto reference = [=](const Arrays& x) {
    return Array::of(p.result, [&](const Index& i) {
      std::vector<double> seen;
      for_each_index({p.size.height, p.size.width}, [&](const Index& tap) {
        const std::int64_t row = i[1] * p.strides.height + tap[0] - p.padding_before.height;
        const std::int64_t column = i[2] * p.strides.width + tap[1] - p.padding_before.width;
        if (row >= 0 && row < p.images[1] && column >= 0 && column < p.images[2])
          seen.push_back(x[0][{i[0], row, column, i[3]}]);
      });
      return is_max ? std::ranges::max(seen)
                    : std::reduce(seen.begin(), seen.end()) / static_cast<double>(seen.size());
    });
  };
  return {std::string(is_max ? "max_" : "average_") + p.name,
          {real(p.images)},
          [=](const Tensors& x) {
            return (is_max ? max_pool2d : average_pool2d)(x[0], p.size, {p.strides, p.padding});
          },
          reference,
          p.size.height * p.size.width};
}

const Family poolings("Pooling", [](const Family::Add& add) {
  const std::vector<Pooling> all = {
      {"with_a_remainder", {2, 5, 7, 3}, {2, 2, 3, 3}, 2, 2},
      {"many_channels", {1, 4, 4, 67}, {1, 2, 2, 67}, 2, 2},
      {"overlapping", {2, 7, 6, 2}, {2, 4, 3, 2}, 3, 2, 1, 1},
      {"overlapping_vectors", {2, 7, 6, 16}, {2, 4, 3, 16}, 3, 2, 1, 1},
      {"over_256_taps_of_vectors", {1, 17, 18, 8}, {1, 1, 2, 8}, 17, 1},
      {"with_gaps", {1, 8, 7, 2}, {1, 3, 2, 2}, {2, 1}, {3, 4}},
      {"same", {1, 5, 6, 2}, {1, 3, 6, 2}, {2, 4}, {2, 1}, Padding::same, {0, 1}},
      {"over_256_taps", {1, 17, 18, 2}, {1, 1, 2, 2}, 17, 1},
      {"no_images", {0, 4, 4, 2}, {0, 2, 2, 2}, 2, 2},
  };
  for (const Pooling& p : all) {
    add(pooling(p, true));
    add(pooling(p, false));
  }
});

}  // namespace
}  // namespace tare::test
