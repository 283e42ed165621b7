// The convolutions that tests compute. Paddings and output sizes are worked out by hand.
#pragma once

#include <tare/ops/conv.h>

#include <vector>

namespace tare::test {

struct ConvolutionExample {
  const char* name;
  Shape images, filters, result;
  Conv2DOptions options = {};
  Size2D padding_before = 0;
};

inline const std::vector<ConvolutionExample>& convolution_examples() {
  static const std::vector<ConvolutionExample> all = {
      {"valid", {2, 7, 6, 3}, {5, 3, 2, 3}, {2, 5, 5, 5}},
      {"one_channel", {3, 9, 9, 1}, {32, 3, 3, 1}, {3, 7, 7, 32}},
      {"many_channels", {1, 4, 5, 32}, {16, 3, 3, 32}, {1, 2, 3, 16}},
      {"small_and_deep", {1, 2, 1, 128}, {128, 2, 1, 128}, {1, 2, 1, 128}, {.padding = Padding::same}},
      {"long", {2, 1, 17, 17}, {16, 1, 15, 17}, {2, 1, 6, 16}, {.padding = {{}, {2, 1}}}, {0, 2}},
      {"long_strided", {2, 1, 280, 1}, {32, 1, 16, 1}, {2, 1, 133, 32}, {.strides = 2}},
      {"pointwise", {2, 3, 3, 7}, {4, 1, 1, 7}, {2, 3, 3, 4}},
      {"pointwise_strided", {2, 4, 5, 8}, {4, 1, 1, 8}, {2, 2, 3, 4}, {.strides = 2}},
      {"whole_image", {2, 3, 4, 2}, {3, 3, 4, 2}, {2, 1, 1, 3}},
      {"strided", {2, 8, 9, 2}, {3, 3, 2, 2}, {2, 3, 3, 3}, {.strides = {2, 3}}},
      {"same", {1, 5, 6, 2}, {3, 3, 5, 2}, {1, 5, 6, 3}, {.padding = Padding::same}, {1, 2}},
      {"same_uneven",
       {2, 6, 5, 2},
       {3, 3, 4, 2},
       {2, 3, 5, 3},
       {.strides = {2, 1}, .padding = Padding::same},
       {0, 1}},
      {"explicit_padding", {1, 4, 4, 3}, {2, 3, 3, 3}, {1, 4, 3, 2}, {.padding = {{2, 0}, {0, 1}}}, {2, 0}},
      {"padding_beyond_the_window", {1, 3, 3, 2}, {2, 2, 2, 2}, {1, 8, 8, 2}, {.padding = 3}, 3},
      {"dilated", {1, 9, 8, 2}, {3, 3, 2, 2}, {1, 7, 7, 3}, {.padding = 1, .dilation_rate = {2, 3}}, 1},
      {"grouped", {2, 5, 5, 6}, {4, 3, 3, 3}, {2, 3, 3, 4}, {.groups = 2}},
      {"depthwise", {1, 5, 5, 8}, {8, 3, 3, 1}, {1, 5, 5, 8}, {.padding = 1, .groups = 8}, 1},
      {"depthwise_strided",
       {2, 6, 29, 19},
       {19, 3, 3, 1},
       {2, 3, 15, 19},
       {.strides = 2, .padding = 1, .groups = 19},
       1},
      {"many_tiles", {1, 19, 21, 17}, {16, 3, 3, 17}, {1, 19, 21, 16}, {.padding = 1}, 1},
      {"no_images", {0, 5, 5, 2}, {3, 3, 3, 2}, {0, 3, 3, 3}},
  };
  return all;
}

}  // namespace tare::test
