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

/// Goes through every product x * w that is a term of y, since all three directions sum over these.
template <Tensor Result, class T>
void accumulate(const Convolution& convolution, std::array<std::vector<T>, 3>& values) {
  const auto [batch, channels, height, width] = convolution.tensors[tensor_x].sizes;
  const auto [filters, group_channels, rows, columns] = convolution.tensors[tensor_w].sizes;
  const std::int64_t y_height = convolution.tensors[tensor_y].sizes[2];
  const std::int64_t y_width = convolution.tensors[tensor_y].sizes[3];
  const std::int64_t group_filters = filters / (channels / group_channels);
  const std::vector<Reach> row_reaches = reaches(convolution, 0), column_reaches = reaches(convolution, 1);

  for (std::int64_t plane = 0; plane < batch * filters; ++plane) {
    const std::int64_t n = plane / filters, k = plane % filters;
    T* const y = &values[tensor_y][plane * y_height * y_width];
    T* w = &values[tensor_w][k * group_channels * rows * columns];
    for (std::int64_t c = 0; c < group_channels; ++c) {
      const std::int64_t channel = k / group_filters * group_channels + c;
      T* const x = &values[tensor_x][(n * channels + channel) * height * width];
      for (const Reach& down : row_reaches) {
        for (const Reach& across : column_reaches) {
          // A filter's gradient is summed image by image, as a GPU splits a sum that long.
          T tap = Result == tensor_w ? 0 : *w;
          for (std::int64_t p = down.first; p < down.end; ++p) {
            const std::int64_t start = (p * down.stride + down.shift) * width + across.shift;
            for (std::int64_t q = across.first; q < across.end; ++q) {
              T &input = x[start + q * across.stride], &output = y[p * y_width + q];
              if constexpr (Result == tensor_x) input += tap * output;
              if constexpr (Result == tensor_w) tap += input * output;
              if constexpr (Result == tensor_y) output += input * tap;
            }
          }
          if constexpr (Result == tensor_w) *w += tap;
          ++w;
        }
      }
    }
  }
}

}  // namespace

Values convolve(const Convolution& convolution, cudaDataType compute_type, const Values& left,
                const Values& right) {
  return with_accumulator(compute_type, [&]<class T>(T) {
    std::array<std::vector<T>, 3> values;
    values[convolution.left()] = converted<T>(left);
    values[convolution.right()] = converted<T>(right);
    values[convolution.result].resize(convolution.tensors[convolution.result].count());
    switch (convolution.result) {
      case tensor_x: accumulate<tensor_x>(convolution, values); break;
      case tensor_w: accumulate<tensor_w>(convolution, values); break;
      case tensor_y: accumulate<tensor_y>(convolution, values); break;
    }
    return converted<double>(values[convolution.result]);
  });
}

}  // namespace tare::simulator
