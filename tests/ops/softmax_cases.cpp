#include <cmath>

#include "ops/harness.h"
#include "softmax/op.h"

namespace tare::test {
namespace {

/// Long sums go in parts, so they are allowed no more error than this many terms.
constexpr std::int64_t most_terms = 1031;

/// Straight from the definition, which is safe for small logits.
Array log_probabilities(const Array& x, int axis) {
  Shape kept = x.shape;
  kept[axis] = 1;
  Array totals{kept, std::vector<double>(kept.elements())};
  for_each_index(x.shape, [&](const Index& i) { totals[i] += std::exp(x[i]); });
  return Array::of(x.shape, [&](const Index& i) { return x[i] - std::log(totals[i]); });
}

Case loss_case(const Shape& shape, DType labels, double smoothing = 0) {
  const Shape rows = shape.slice(0, shape.rank() - 1);
  const auto reference = [=](const Arrays& x) {
    const Array all = log_probabilities(x[0], -1);
    return Array::of(rows, [&](Index i) {
      i.push_back(static_cast<std::int64_t>(x[1][i]));
      double loss = -(1 - smoothing) * all[i];
      for (i.back() = 0; i.back() < shape[-1]; ++i.back())
        loss -= smoothing * all[i] / static_cast<double>(shape[-1]);
      return loss;
    });
  };
  return {"cross_entropy_" + label(shape),
          {real(shape, -4, 4), integers(rows, 0, static_cast<double>(shape[-1]), labels)},
          [=](const Tensors& x) { return smoothed_cross_entropy(x[0], x[1], smoothing); },
          reference,
          std::min<std::int64_t>(shape[-1], most_terms)};
}

const Family softmax_cases("Softmax", [](const Family::Add& add) {
  const std::vector<std::pair<Shape, int>> shapes = {
      {{3, 10}, -1},
      {{2, 5, 3}, 1},
      {{4, 1}, 1},
      {{3, 1031}, 1},
      {{0, 4}, 1},
      {{4, 0}, 1},
      // On a GPU: rows within a warp, across warps, and too long for the registers.
      {{37, 24}, 1},
      {{5, 1096}, 1},
      {{2, 12296}, 1},
      {{1, 8199}, 1}};
  for (const auto& [shape, along] : shapes) {
    const int axis = along;
    const auto probabilities = [=](const Arrays& x) {
      Array y = log_probabilities(x[0], axis);
      for (double& value : y.values) value = std::exp(value);
      return y;
    };
    add({"softmax_" + label(shape),
         {real(shape, -4, 4)},
         [=](const Tensors& x) { return softmax(x[0], axis); },
         probabilities,
         std::min<std::int64_t>(shape[axis], most_terms)});
    add({"log_softmax_" + label(shape),
         {real(shape, -4, 4)},
         [=](const Tensors& x) { return log_softmax(x[0], axis); },
         [=](const Arrays& x) { return log_probabilities(x[0], axis); },
         shape[axis]});
  }
  add(loss_case({7, 10}, int64));
  add(loss_case({2, 3, 5}, uint8));
  add(loss_case({3, 1031}, int32));
  add(loss_case({6}, int64));
  add(loss_case({3, 301}, int64, 0.25));
  add(loss_case({35, 16}, int64, 0.25));
  add(loss_case({2, 12296}, int64, 0.25));
  add(loss_case({0, 4}, int64));
});

}  // namespace
}  // namespace tare::test
