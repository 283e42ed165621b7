#include <cmath>
#include <numeric>

#include "ops/harness.h"

namespace tare::test {
namespace {

using Group = const std::vector<double>&;

struct Reduction {
  const char* name;
  Tensor (*op)(const Tensor&, const Axes&, const ReduceOptions&);
  double (*reference)(Group);
  bool takes_empty = false;
  std::optional<DType> result = {};
};

double total(Group g) { return static_cast<double>(std::accumulate(g.begin(), g.end(), 0.0L)); }

const std::vector<Reduction> reductions = {
    {"sum", sum, total, true},
    {"mean", mean, [](Group g) { return total(g) / static_cast<double>(g.size()); }},
    {"prod", prod, [](Group g) { return std::accumulate(g.begin(), g.end(), 1.0, std::multiplies()); }, true},
    {"max", max, [](Group g) { return std::ranges::max(g); }},
    {"min", min, [](Group g) { return std::ranges::min(g); }},
    {"argmax", argmax, [](Group g) { return static_cast<double>(std::ranges::max_element(g) - g.begin()); },
     false, int64},
    {"argmin", argmin, [](Group g) { return static_cast<double>(std::ranges::min_element(g) - g.begin()); },
     false, int64},
};

template <class F>
double total_of(Group g, F f) {
  return static_cast<double>(std::transform_reduce(g.begin(), g.end(), 0.0L, std::plus(), f));
}

double variance(Group g, double ddof) {
  const auto count = static_cast<double>(g.size());
  return total_of(g, [centre = total(g) / count](double x) { return (x - centre) * (x - centre); }) /
         (count - ddof);
}

template <int halves>
Reduction norm_of(const char* name) {
  return {name, [](auto& x, auto& axes, auto& o) { return norm(x, axes, {o.keepdims, halves / 2.0}); },
          [](Group g) {
            return std::pow(total_of(g, [](double x) { return std::pow(std::abs(x), halves / 2.0); }),
                            2.0 / halves);
          },
          halves > 0};
}

const std::vector<Reduction> statistics = {
    {"var", [](auto& x, auto& axes, auto& o) { return var(x, axes, {o.keepdims}); },
     [](Group g) { return variance(g, 0); }},
    {"stddev", [](auto& x, auto& axes, auto& o) { return stddev(x, axes, {o.keepdims, 1}); },
     [](Group g) { return std::sqrt(variance(g, 1)); }},
    {"logsumexp", logsumexp,
     [](Group g) { return std::log(total_of(g, [](double x) { return std::exp(x); })); }},
    norm_of<2>("norm_1"),
    norm_of<4>("norm_2"),
    norm_of<7>("norm_fractional"),
    norm_of<-2>("norm_negative"),
    {"norm_infinity", [](auto& x, auto& axes, auto& o) { return norm(x, axes, {o.keepdims, INFINITY}); },
     [](Group g) { return std::max(std::ranges::max(g), -std::ranges::min(g)); }},
};

const std::vector<Reduction> quantifiers = {
    {"any", any, [](Group g) -> double { return std::ranges::count(g, 0) < std::ssize(g); }},
    {"all", all, [](Group g) -> double { return std::ranges::count(g, 0) == 0; }},
};

Case reduction_case(const Reduction& r, const Input& input, const std::vector<int>& axes,
                    std::optional<DType> result, bool keepdims = false) {
  Shape kept = input.shape;
  Shape dropped;
  std::int64_t terms = 1;
  for (const int axis : axes) terms *= std::exchange(kept[axis], 1);
  for (int axis = 0; axis < kept.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) dropped.push_back(kept[axis]);
  }
  const auto reference = [=](const Arrays& x) {
    const Array places{kept};
    std::vector<std::vector<double>> groups(kept.elements());
    for_each_index(x[0].shape, [&](const Index& i) { groups[places.offset(i)].push_back(x[0][i]); });
    Array y{keepdims ? kept : dropped};
    for (Group group : groups) y.values.push_back(r.reference(group));
    return y;
  };
  const std::string type = input.dtype ? "_" + to_string(*input.dtype) : "";
  return {.name = r.name + ("_" + label(input.shape)) + "_to_" + label(keepdims ? kept : dropped) + type,
          .inputs = {input},
          .op = [=](const Tensors& x) { return r.op(x[0], axes, {.keepdims = keepdims}); },
          .reference = reference,
          // Sums accumulate in float64, in parts, so a long one is allowed no more error than a short one.
          .terms = std::min<std::int64_t>(terms, 100),
          .result = result};
}

const Family reduce_cases("Reduce", [](const Family::Add& add) {
  for (const Reduction& r : reductions) {
    for (const std::vector<int>& axes : std::vector<std::vector<int>>{{0}, {1}, {2}, {0, 2}, {0, 1, 2}, {}}) {
      add(reduction_case(r, real({2, 3, 5}, 0.6, 1.4), axes, r.result));
    }
    add(reduction_case(r, real({3, 37}, 0.8, 1.2), {1}, r.result, true));
    add(reduction_case(r, real({}), {}, r.result));
    add(reduction_case(r, real({0, 4}), {1}, r.result));
    if (r.takes_empty) add(reduction_case(r, real({3, 0, 2}), {1}, r.result));
  }
  for (const int i : {0, 1, 3, 6}) {  // Long enough to be cut into parts, or wide enough for several blocks.
    add(reduction_case(reductions[i], real({2, 17001}), {1}, reductions[i].result));
    add(reduction_case(reductions[i], real({8195, 3}), {0}, reductions[i].result));
    add(reduction_case(reductions[i], real({2, 9, 301}), {1}, reductions[i].result));
  }
  add(reduction_case(reductions[0], integers({7, 90}, 0, 256, uint8), {1}, int64));
  add(reduction_case(reductions[0], booleans({7, 90}), {0}, int64));
  add(reduction_case(reductions[1], integers({7, 9}, -9, 9, int32), {0}, float32));
  add(reduction_case(reductions[2], integers({3, 5}, -4, 5), {1}, int64));
  add(reduction_case(reductions[3], integers({3, 19}, -90, -5, int32), {1}, int32));
  add(reduction_case(reductions[4], integers({19, 3}, 5, 90), {0}, int64));
  add(reduction_case(reductions[5], integers({5, 70}, 0, 3), {1}, int64));  // Ties.
  add(reduction_case(reductions[6], integers({70, 5}, 0, 3), {0}, int64));
});

const Family composed("Statistics", [](const Family::Add& add) {
  for (const Reduction& r : statistics) {
    add(reduction_case(r, real({2, 3, 5}, -2, 2), {0, 2}, {}));
    add(reduction_case(r, real({3, 37}, -2, 2), {1}, {}, true));
    add(reduction_case(r, real({0, 4}), {1}, {}));
    add(reduction_case(r, integers({7, 9}, 1, 9, int32), {0}, float32));
    if (r.takes_empty) add(reduction_case(r, real({3, 0, 2}), {1}, {}));
  }
  for (const Reduction& r : quantifiers) {
    add(reduction_case(r, booleans({2, 19, 2}), {0, 2}, boolean));
    add(reduction_case(r, integers({19, 2}, -1, 2), {1}, boolean, true));
    add(reduction_case(r, real({3, 0}), {1}, boolean));
  }
});

Case running_total(const Input& input, int axis) {
  const auto reference = [axis](const Arrays& x) {
    std::vector<long double> totals(x[0].values.begin(), x[0].values.end());
    for_each_index(x[0].shape, [&](const Index& i) {
      Index before = i;
      if (before[axis]-- > 0) totals[x[0].offset(i)] += totals[x[0].offset(before)];
    });
    return Array{x[0].shape, {totals.begin(), totals.end()}};
  };
  return {.name = label(input.shape) + "_along_" + std::to_string(axis),
          .inputs = {input},
          .op = [axis](const Tensors& x) { return cumsum(x[0], axis); },
          .reference = reference,
          .terms = input.shape[axis],
          .result = input.dtype ? std::optional(int64) : std::nullopt};
}

const Family running("Cumsum", [](const Family::Add& add) {
  for (const int axis : {0, 1, 2}) add(running_total(real({2, 35, 131}), axis));
  for (const int axis : {0, 1}) add(running_total(real({3, 0}), axis));
  add(running_total(real({2, 1100, 3}), 1));  // Three levels of totals on a GPU.
  add(running_total(integers({3, 70}, -99, 99, int32), 1));
  add(running_total(booleans({33001}), 0));
});

}  // namespace
}  // namespace tare::test
