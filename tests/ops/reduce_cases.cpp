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

const Family family("Reduce", [](const Family::Add& add) {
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

}  // namespace
}  // namespace tare::test
