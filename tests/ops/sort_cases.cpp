#include <cmath>
#include <numeric>

#include "ops/harness.h"
#include "support/expect.h"

namespace tare::test {
namespace {

enum class Give : bool { values, positions };

/// The first `count` of each line along `axis`, in stable order.
Array ordered(const Array& x, int axis, bool descending, std::int64_t count, Give give) {
  Shape lines = x.shape, shape = x.shape;
  lines[axis] = 1;
  shape[axis] = count;
  Array y{shape, Values(shape.elements())};
  for_each_index(lines, [&](Index i) {
    std::vector<std::pair<double, double>> line;
    for (i[axis] = 0; i[axis] < x.shape[axis]; ++i[axis])
      line.emplace_back(descending ? -x[i] : x[i], i[axis]);
    std::sort(line.begin(), line.end());
    for (i[axis] = 0; i[axis] < count; ++i[axis]) {
      const auto [key, position] = line[i[axis]];
      y[i] = give == Give::positions ? position : descending ? -key : key;
    }
  });
  return y;
}

std::string described(const Input& input) {
  return label(input.shape) + (input.dtype ? "_" + to_string(*input.dtype) : "");
}

Case sorting(Give give, const Input& input, int axis, bool descending) {
  const bool positions = give == Give::positions;
  return {
      .name = (positions ? "argsort_" : "sort_") + described(input) + (descending ? "_down" : "_up"),
      .inputs = {input},
      .op = [=](const Tensors& x) { return (positions ? argsort : sort)(x[0], axis, {descending}); },
      .reference = [=](const Arrays& x) { return ordered(x[0], axis, descending, input.shape[axis], give); },
      .result = positions ? int64 : input.dtype};
}

Case top(Give give, const Input& input, int axis, std::int64_t k) {
  const bool positions = give == Give::positions;
  return {.name = "top_" + std::to_string(k) + (positions ? "_indices_" : "_values_") + described(input),
          .inputs = {input},
          .op =
              [=](const Tensors& x) {
                const auto [values, indices] = topk(x[0], k, axis);
                return positions ? indices : values;
              },
          .reference = [=](const Arrays& x) { return ordered(x[0], axis, true, k, give); },
          .result = positions ? int64 : input.dtype};
}

const Family sort_cases("Sort", [](const Family::Add& add) {
  using enum Give;
  for (const bool descending : {false, true}) {
    add(sorting(values, real({2, 7, 3}), 1, descending));
    add(sorting(positions, real({3, 131}), 1, descending));
    add(sorting(positions, integers({300, 5}, -2, 2, int32), 1, descending));  // Ties, and several tiles.
    add(sorting(positions, integers({2, 2100}, -300, 300), 1, descending));    // Three runs to merge.
  }
  add(sorting(values, real({0, 3}), 1, false));
  add(sorting(values, real({3, 0}), 1, false));
  add(sorting(values, real({5, 1}), 1, false));
  add(sorting(values, booleans({9}), 0, false));
  add(top(values, real({7, 3}), 0, 2));
  add(top(values, real({3, 5}), 1, 0));
  add(top(positions, real({3, 67}), 1, 4));
  add(top(positions, integers({2, 4099}, 0, 99, uint8), 1, 50));
  add(top(positions, integers({3100}, 0, 999), 0, 1500));  // More than a run holds.
});

TEST(Sorting, PutsNanLastAndTakesTheZerosForEqual) {
  for (const DType dtype : {float32, float64}) {
    const Tensor x = tensor({NAN, 0.0, INFINITY, -0.0, -NAN, -INFINITY, -1}, dtype);
    EXPECT_EQ(values(argsort(x)), (Values{5, 6, 1, 3, 2, 0, 4}));
    EXPECT_EQ(values(argsort(x, 0, {.descending = true})), (Values{2, 1, 3, 6, 5, 0, 4}));
    EXPECT_EQ(values(topk(x, 2).indices), (Values{2, 1}));
  }
  const Tensor ends = Tensor::from<std::int64_t>({INT64_MAX, INT64_MIN, INT64_MAX - 1}).to(default_device());
  EXPECT_EQ(values(argsort(ends)), (Values{1, 2, 0}));
  EXPECT_EQ(values(argsort(ends, 0, {.descending = true})), (Values{0, 2, 1}));
}

TEST(Sorting, SharesRowsAmongThreads) {
  set_thread_count(3);
  const Tensor x = random_normal({5, 3001});
  EXPECT_EQ(values(argsort(x)), ordered({x.shape(), values(x)}, 1, false, 3001, Give::positions).values);
}

TEST(Sorting, RefusesBadArguments) {
  EXPECT_ERROR(topk(ones({2, 3}), 4), ValueError, "topk", "k of 4", "0 to 3");
  EXPECT_ERROR(sort(ones({})), ShapeError, "sort", "axis -1");
}

}  // namespace
}  // namespace tare::test
