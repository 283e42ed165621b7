#include "ops/harness.h"

namespace tare::test {
namespace {

Case product(const Shape& a, const Shape& b, const Shape& result) {
  const auto reference = [=](const Arrays& x) {
    return Array::of(result, [&](Index i) {
      // Give a vector's missing axis back, so that the index is [batch..., row, column].
      if (b.rank() == 1) i.push_back(0);
      if (a.rank() == 1) i.insert(i.end() - 1, 0);
      double total = 0;
      for (std::int64_t k = 0; k < a[-1]; ++k) {
        Index left = i;
        Index right = i;
        left.back() = k;
        right[right.size() - 2] = k;
        total += x[0][left] * (b.rank() == 1 ? x[1][{k}] : x[1][right]);
      }
      return total;
    });
  };
  return {label(a) + "_by_" + label(b),
          {real(a), real(b)},
          [](const Tensors& x) { return matmul(x[0], x[1]); },
          reference,
          std::max({a[-1], b[-1], result.elements() / std::max<std::int64_t>(b[-1], 1)})};
}

const Family matmul_cases("Matmul", [](const Family::Add& add) {
  add(product({3, 5}, {5, 7}, {3, 7}));
  add(product({33, 65}, {65, 17}, {33, 17}));
  add(product({1, 5}, {5, 1}, {1, 1}));
  add(product({4, 1}, {1, 3}, {4, 3}));
  add(product({5}, {5}, {}));
  add(product({5}, {2, 5, 3}, {2, 3}));
  add(product({2, 3, 5}, {5}, {2, 3}));
  add(product({2, 3, 5}, {5, 4}, {2, 3, 4}));
  add(product({3, 5}, {2, 5, 4}, {2, 3, 4}));
  add(product({5, 3, 4}, {5, 4, 7}, {5, 3, 7}));
  add(product({2, 1, 3, 4}, {3, 4, 2}, {2, 3, 3, 2}));
  add(product({0, 5}, {5, 3}, {0, 3}));
  add(product({2, 0}, {0, 3}, {2, 3}));
  add(product({2, 5}, {5, 0}, {2, 0}));
  add(product({0, 2, 3}, {0, 3, 4}, {0, 2, 4}));
});

}  // namespace
}  // namespace tare::test
