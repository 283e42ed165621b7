// Views, assembly and indexing: ops that only move elements.
#include "ops/harness.h"

namespace tare::test {
namespace {

using I = const Index&;
using X = const Tensors&;
using A = const Arrays&;

/// A case whose element at each index of `shape` is `element(inputs, index)`.
Case moving(const std::string& name, const std::vector<Input>& inputs, Tensor (*op)(X), const Shape& shape,
            double (*element)(A, I)) {
  return {name, inputs,         op, [=](A x) { return Array::of(shape, [&](I i) { return element(x, i); }); },
          8,    inputs[0].dtype};
}

std::int64_t position(double index, std::int64_t extent) {
  return (static_cast<std::int64_t>(index) + extent) % extent;
}

const Family views("Views", [](const Family::Add& add) {
  const Input box = real({2, 3, 4});
  add(moving(
      "reshape_merging", {box}, [](X x) { return reshape(x[0], {-1, 4}); }, {6, 4},
      [](A x, I i) { return x[0].values[i[0] * 4 + i[1]]; }));
  add(moving(
      "reshape_splitting", {box}, [](X x) { return reshape(x[0], {2, 3, 2, 1, 2}); }, {2, 3, 2, 1, 2},
      [](A x, I i) { return x[0][{i[0], i[1], i[2] * 2 + i[4]}]; }));
  add(moving(
      "reshape_across", {box}, [](X x) { return reshape(x[0], {8, 3}); }, {8, 3},
      [](A x, I i) { return x[0].values[i[0] * 3 + i[1]]; }));
  add(moving(
      "flatten", {box}, [](X x) { return flatten(x[0], 1); }, {2, 12},
      [](A x, I i) { return x[0].values[i[0] * 12 + i[1]]; }));
  add(moving("flatten_empty", {real({0, 3, 4})}, [](X x) { return flatten(x[0], 1); }, {0, 12}, nullptr));
  add(moving(
      "expand_and_squeeze", {real({3, 1})}, [](X x) { return expand_dims(squeeze(x[0], -1), 0); }, {1, 3},
      [](A x, I i) { return x[0].values[i[1]]; }));
  add(moving(
      "transpose", {box}, [](X x) { return transpose(x[0]); }, {4, 3, 2},
      [](A x, I i) { return x[0][{i[2], i[1], i[0]}]; }));
  add(moving(
      "transpose_axes", {box}, [](X x) { return transpose(x[0], {1, -1, 0}); }, {3, 4, 2},
      [](A x, I i) { return x[0][{i[2], i[0], i[1]}]; }));
  add(moving(
      "broadcast_to", {real({3, 1})}, [](X x) { return broadcast_to(x[0], {2, 3, 4}); }, {2, 3, 4},
      [](A x, I i) { return x[0][i]; }));
  add(moving(
      "slice", {real({3, 9})}, [](X x) { return slice(x[0], 1, {1, -1, 3}); }, {3, 3},
      [](A x, I i) { return x[0][{i[0], 1 + 3 * i[1]}]; }));
  add(moving(
      "slice_backwards", {real({7, 2})}, [](X x) { return slice(x[0], 0, {99, 1, -2}); }, {3, 2},
      [](A x, I i) { return x[0][{6 - 2 * i[0], i[1]}]; }));
  add(moving("slice_of_nothing", {box}, [](X x) { return slice(x[0], 1, {2, 1}); }, {2, 0, 4}, nullptr));
  add(moving(
      "select", {box}, [](X x) { return select(x[0], 1, -1)[1]; }, {4},
      [](A x, I i) { return x[0][{1, 2, i[0]}]; }));
  add(moving(
      "flip", {box}, [](X x) { return flip(x[0], -2); }, {2, 3, 4},
      [](A x, I i) { return x[0][{i[0], 2 - i[1], i[2]}]; }));
  add(moving("flip_empty", {real({0, 3})}, [](X x) { return flip(x[0], 0); }, {0, 3}, nullptr));
  add(moving(
      "split_equally", {real({3, 9})},
      [](X x) {
        const Tensors parts = split(x[0], 3, -1);
        return parts[2] - parts[0];
      },
      {3, 3}, [](A x, I i) { return x[0][{i[0], i[1] + 6}] - x[0][i]; }));
  add(moving(
      "split_at", {real({7, 2})}, [](X x) { return split(x[0], {1, 1, -3, 99})[2]; }, {3, 2},
      [](A x, I i) { return x[0][{i[0] + 1, i[1]}]; }));
  add(moving("split_empty", {real({0, 2})}, [](X x) { return split(x[0], 2)[1]; }, {0, 2}, nullptr));
});

const Family assembly("Assembly", [](const Family::Add& add) {
  add(moving(
      "concat", {real({2, 3}), real({2, 0}), real({2, 4})}, [](X x) { return concat(x, -1); }, {2, 7},
      [](A x, I i) { return i[1] < 3 ? x[0][i] : x[2][{i[0], i[1] - 3}]; }));
  add(moving(
      "concat_twice", {real({2, 3})}, [](X x) { return concat({x[0], x[0]}); }, {4, 3},
      [](A x, I i) { return x[0][{i[0] % 2, i[1]}]; }));
  add(moving(
      "concat_uint8", {integers({3}, 0, 256, uint8), integers({2}, 0, 256, uint8)},
      [](X x) { return concat(x); }, {5}, [](A x, I i) { return i[0] < 3 ? x[0][i] : x[1][{i[0] - 3}]; }));
  add(moving(
      "stack", {real({2, 5}), real({2, 5}), real({2, 5})}, [](X x) { return stack(x, 1); }, {2, 3, 5},
      [](A x, I i) { return x[i[1]][{i[0], i[2]}]; }));
  add(moving(
      "stack_vectors", {real({3, 16}), real({3, 16})}, [](X x) { return stack(x, 1); }, {3, 2, 16},
      [](A x, I i) { return x[i[1]][{i[0], i[2]}]; }));
  add(moving(
      "transposed_copy", {real({2, 37, 3, 45})}, [](X x) { return swapaxes(x[0], 1, 3).clone(); },
      {2, 45, 3, 37}, [](A x, I i) { return x[0][{i[0], i[3], i[2], i[1]}]; }));
  add(moving(
      "stack_scalars", {real({}), real({})}, [](X x) { return stack(x); }, {2},
      [](A x, I i) { return x[i[0]].values[0]; }));
  add(moving(
      "pad", {real({2, 3})}, [](X x) { return pad(x[0], {{1, 0}, {2, 1}}, 0.5); }, {3, 6},
      [](A x, I i) { return i[0] >= 1 && i[1] >= 2 && i[1] < 5 ? x[0][{i[0] - 1, i[1] - 2}] : 0.5; }));
  add(moving(
      "pad_empty", {real({0})}, [](X x) { return pad(x[0], {{1, 2}}, -1); }, {3}, [](A, I) { return -1.0; }));
  add(moving(
      "tile", {real({2, 3})}, [](X x) { return tile(x[0], {2, 1, 3}); }, {2, 2, 9},
      [](A x, I i) { return x[0][{i[1], i[2] % 3}]; }));
  add(moving(
      "tile_last", {real({2, 3})}, [](X x) { return tile(x[0], {2}); }, {2, 6},
      [](A x, I i) { return x[0][{i[0], i[1] % 3}]; }));
  add(moving("tile_never", {real({2, 3})}, [](X x) { return tile(x[0], {0, 2}); }, {0, 6}, nullptr));
  add(moving(
      "repeat", {real({2, 3, 5})}, [](X x) { return repeat(x[0], 3, -2); }, {2, 9, 5},
      [](A x, I i) { return x[0][{i[0], i[1] / 3, i[2]}]; }));
  add(moving("repeat_empty", {real({2, 0})}, [](X x) { return repeat(x[0], 3, 0); }, {6, 0}, nullptr));
  add(moving(
      "tril", {real({2, 3, 5})}, [](X x) { return tril(x[0], 1); }, {2, 3, 5},
      [](A x, I i) { return i[2] <= i[1] + 1 ? x[0][i] : 0; }));
  add(moving(
      "triu", {real({5, 3})}, [](X x) { return triu(x[0], -1); }, {5, 3},
      [](A x, I i) { return i[1] >= i[0] - 1 ? x[0][i] : 0; }));
  add(moving(
      "tril_bool", {booleans({5, 5})}, [](X x) { return tril(x[0]); }, {5, 5},
      [](A x, I i) { return i[1] <= i[0] ? x[0][i] : 0; }));
  add(moving("triu_empty", {real({0, 3})}, [](X x) { return triu(x[0]); }, {0, 3}, nullptr));
});

Case scattering(bool adds, const Input& table, const Input& indices, int axis) {
  Input written = table;
  written.shape = indices.shape;
  const auto reference = [=](A x) {
    Array y = x[0];
    for_each_index(x[1].shape, [&](I i) {
      Index to = i;
      to[axis] = position(x[1][i], y.shape[axis]);
      y[to] = x[2][i] + (adds ? y[to] : 0);
    });
    return y;
  };
  return {std::string(adds ? "scatter_add_" : "scatter_") + label(indices.shape),
          {table, indices, written},
          [=](X x) { return (adds ? scatter_add : scatter)(x[0], x[1], x[2], axis); },
          reference,
          indices.shape[axis],
          table.dtype};
}

const Family indexing("Indexing", [](const Family::Add& add) {
  add(moving(
      "take_rows", {real({5, 67}), integers({2, 4}, -5, 5)}, [](X x) { return take(x[0], x[1]); }, {2, 4, 67},
      [](A x, I i) { return x[0][{position(x[1][{i[0], i[1]}], 5), i[2]}]; }));
  // The gradients of these cases cover few rows, and both long and short segments of sorted rows.
  for (const auto& [entries, count, width] :
       {std::array<std::int64_t, 3>{5, 20, 16}, {3, 700, 8}, {90, 200, 5}}) {
    Case rows = moving(
        "take_" + label({count, width}),
        {real({2, entries, width}),
         integers({count}, static_cast<double>(-entries), static_cast<double>(entries))},
        [](X x) { return take(x[0], x[1], 1); }, {2, count, width},
        [](A x, I i) { return x[0][{i[0], position(x[1][{i[1]}], x[0].shape[1]), i[2]}]; });
    rows.terms = count;
    add(rows);
  }
  add(moving(
      "take_middle", {real({2, 5, 3}), integers({7}, 0, 5, int32)}, [](X x) { return take(x[0], x[1], 1); },
      {2, 7, 3}, [](A x, I i) { return x[0][{i[0], position(x[1][{i[1]}], 5), i[2]}]; }));
  add(moving(
      "take_uint8", {integers({5, 3}, 0, 256, uint8), integers({}, 0, 3)},
      [](X x) { return take(x[0], x[1], -1); }, {5},
      [](A x, I i) { return x[0][{i[0], position(x[1].values[0], 3)}]; }));
  add(moving(
      "take_none", {real({5, 3}), integers({0}, 0, 5)}, [](X x) { return take(x[0], x[1]); }, {0, 3},
      nullptr));
  add(moving(
      "take_along_axis", {real({2, 5, 3}), integers({2, 7, 3}, -5, 5)},
      [](X x) { return take_along_axis(x[0], x[1], 1); }, {2, 7, 3},
      [](A x, I i) { return x[0][{i[0], position(x[1][i], 5), i[2]}]; }));
  add(moving(
      "take_along_axis_broadcast", {real({3, 5}), integers({1, 2}, 0, 5)},
      [](X x) { return take_along_axis(x[0], x[1], -1); }, {3, 2},
      [](A x, I i) { return x[0][{i[0], position(x[1][i], 5)}]; }));
  add(moving(
      "one_hot", {integers({3, 7}, 0, 5, int32)}, [](X x) { return one_hot(x[0], 5, int32); }, {3, 7, 5},
      [](A x, I i) { return position(x[0][{i[0], i[1]}], 5) == i[2] ? 1.0 : 0.0; }));
  add(moving(
      "one_hot_empty", {integers({0}, 0, 5)}, [](X x) { return one_hot(x[0], 5, int64); }, {0, 5}, nullptr));
  add(moving(
      "arange", {real({301})},
      [](X x) { return x[0] + arange(2, -73.1, -0.25, {x[0].dtype(), x[0].device()}); }, {301},
      [](A x, I i) { return x[0][i] + 2 - 0.25 * static_cast<double>(i[0]); }));
  for (const bool adds : {false, true}) {
    add(scattering(adds, real({2, 5, 3}), integers({2, 7, 3}, -5, 5), 1));
    add(scattering(adds, real({4, 70}), integers({3, 70}, 0, 4), 0));
    add(scattering(adds, real({2, 3, 3}), integers({2, 301, 3}, -3, 3), 1));  // A GPU sorts these.
    add(scattering(adds, integers({50}, 0, 99, int32), integers({1100}, 0, 50), 0));
    add(scattering(adds, real({3, 5}), integers({3, 0}, 0, 5), 1));
    add(scattering(adds, integers({5}, 0, 99, int32), integers({9}, 0, 5), 0));
  }
});

}  // namespace
}  // namespace tare::test
