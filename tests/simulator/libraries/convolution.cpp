#include "simulator/libraries/convolution.h"

namespace tare::simulator {
namespace {

/// Along one axis, a filter tap joins each output i in [first, end) to the input i * stride + shift.
struct Reach {
  std::int64_t first, end, stride, shift;
};

std::vector<Reach> reaches(const Convolution& c, int axis) {
  const auto size = [&](Tensor tensor) { return c.tensors[tensor].sizes[2 + axis]; };
  std::vector<Reach> all;
  for (std::int64_t tap = 0; tap < size(tensor_w); ++tap) {
    const std::int64_t place = c.flips_filter ? size(tensor_w) - 1 - tap : tap;
    Reach reach{0, size(tensor_y), c.stride[axis], place * c.dilation[axis] - c.padding[axis]};
    while (reach.first < reach.end && reach.first * reach.stride + reach.shift < 0) ++reach.first;
    while (reach.first < reach.end && (reach.end - 1) * reach.stride + reach.shift >= size(tensor_x))
      --reach.end;
    all.push_back(reach);
  }
  return all;
}

/// Calls `term(x, w, y)` for every product x * w that is a term of y. All three directions sum over these.
template <class Term>
void for_each_term(const Convolution& convolution, std::array<Values, 3>& values, Term term) {
  const auto [batch, channels, height, width] = convolution.tensors[tensor_x].sizes;
  const auto [filters, group_channels, rows, columns] = convolution.tensors[tensor_w].sizes;
  const std::int64_t y_height = convolution.tensors[tensor_y].sizes[2];
  const std::int64_t y_width = convolution.tensors[tensor_y].sizes[3];
  const std::int64_t group_filters = filters / (channels / group_channels);
  const std::vector<Reach> row_reaches = reaches(convolution, 0), column_reaches = reaches(convolution, 1);

  for (std::int64_t plane = 0; plane < batch * filters; ++plane) {
    const std::int64_t n = plane / filters, k = plane % filters;
    double* const y = &values[tensor_y][plane * y_height * y_width];
    double* w = &values[tensor_w][k * group_channels * rows * columns];
    for (std::int64_t c = 0; c < group_channels; ++c) {
      const std::int64_t channel = k / group_filters * group_channels + c;
      double* const x = &values[tensor_x][(n * channels + channel) * height * width];
      for (const Reach& down : row_reaches) {
        for (const Reach& across : column_reaches) {
          double tap = *w;  // A copy can stay in a register.
          for (std::int64_t p = down.first; p < down.end; ++p) {
            const std::int64_t start = (p * down.stride + down.shift) * width + across.shift;
            for (std::int64_t q = across.first; q < across.end; ++q) {
              term(x[start + q * across.stride], tap, y[p * y_width + q]);
            }
          }
          *w++ = tap;
        }
      }
    }
  }
}

}  // namespace

Values convolve(const Convolution& convolution, Values left, Values right) {
  std::array<Values, 3> values;
  values[convolution.left()] = std::move(left);
  values[convolution.right()] = std::move(right);
  values[convolution.result].resize(convolution.tensors[convolution.result].count());
  switch (convolution.result) {
    case tensor_x:
      for_each_term(convolution, values, [](double& x, double w, double y) { x += w * y; });
      break;
    case tensor_w:
      for_each_term(convolution, values, [](double x, double& w, double y) { w += x * y; });
      break;
    case tensor_y:
      for_each_term(convolution, values, [](double x, double w, double& y) { y += x * w; });
      break;
  }
  return std::move(values[convolution.result]);
}

}  // namespace tare::simulator
