// Ops over padded batches. Each reference treats every sequence alone. Lengths are the last input.
#include <cmath>

#include "index/lookup.h"
#include "ops/harness.h"
#include "recurrent/recurrent.h"

namespace tare::test {
namespace {

std::int64_t length_of(const Arrays& x, std::int64_t row) {
  return static_cast<std::int64_t>(x.back().values[row]);
}
Input lengths(std::int64_t batch, std::int64_t steps) {
  return integers({batch}, 0, static_cast<double>(steps + 1));
}

struct Layer {
  RnnCell cell;
  std::int64_t batch, steps, features, units, directions;
  bool ragged;

  std::int64_t state_size() const { return states_of(cell) * units; }

  /// Inputs are x, the state, four for each direction, and the lengths. The result is [y, the last state].
  Array reference(const Arrays& in) const {
    const std::int64_t outputs = steps * directions * units;
    Array result = Array::of({batch, outputs + directions * state_size()}, [](const Index&) { return 0; });
    for_each_index({batch, directions}, [&](const Index& at) {
      const std::int64_t row = at[0];
      const std::int64_t d = at[1];
      std::vector<double> state;
      for (std::int64_t i = 0; i < state_size(); ++i) state.push_back(in[1][{row, d, i}]);
      const std::int64_t length = ragged ? length_of(in, row) : steps;
      for (std::int64_t turn = 0; turn < length; ++turn) {
        const std::int64_t t = d == 0 ? turn : length - 1 - turn;
        state = step(&in[0].values[(row * steps + t) * features], state, &in[2 + 4 * d]);
        for (std::int64_t j = 0; j < units; ++j) result[{row, (t * directions + d) * units + j}] = state[j];
      }
      for (std::int64_t i = 0; i < state_size(); ++i)
        result[{row, outputs + d * state_size() + i}] = state[i];
    });
    return result;
  }

  std::vector<double> step(const double* x, const std::vector<double>& state, const Array* w) const {
    std::vector<double> next = state;
    for (std::int64_t j = 0; j < units; ++j) {
      const auto affine = [&](int side, std::int64_t gate) {
        const std::int64_t width = side == 0 ? features : units;
        double total = w[2 + side].values[gate * units + j];
        for (std::int64_t k = 0; k < width; ++k)
          total += w[side].values[(gate * units + j) * width + k] * (side == 0 ? x[k] : state[k]);
        return total;
      };
      const auto gate = [&](std::int64_t i) { return 1 / (1 + std::exp(-affine(0, i) - affine(1, i))); };
      if (cell == RnnCell::gru) {
        next[j] = (1 - gate(1)) * std::tanh(affine(0, 2) + gate(0) * affine(1, 2)) + gate(1) * state[j];
      } else {
        next[units + j] = gate(1) * state[units + j] + gate(0) * std::tanh(affine(0, 2) + affine(1, 2));
        next[j] = gate(3) * std::tanh(next[units + j]);
      }
    }
    return next;
  }
};

Case recurrent_case(const Layer& l) {
  std::vector<Input> inputs{real({l.batch, l.steps, l.features}),
                            real({l.batch, l.directions, l.state_size()})};
  const std::int64_t rows = gates_of(l.cell) * l.units;
  for (int d = 0; d < l.directions; ++d) {
    for (const Shape& shape : {Shape{rows, l.features}, {rows, l.units}, {rows}, {rows}})
      inputs.push_back(real(shape, -0.5, 0.5));
  }
  inputs.push_back(lengths(l.batch, l.steps));
  const auto op = [l](const Tensors& x) {
    std::vector<RnnWeights> weights;
    for (std::size_t i = 2; i + 1 < x.size(); i += 4) weights.push_back({x[i], x[i + 1], x[i + 2], x[i + 3]});
    const RnnOutput out =
        recurrent_layer(l.cell, l.ragged ? with_lengths(x[0], x.back()) : x[0], weights, x[1]);
    return concat({flatten(with_lengths(out.sequence, {}), 1), flatten(out.state, 1)}, 1);
  };
  return {(l.cell == RnnCell::gru ? "gru_" : "lstm_") +
              label({l.batch, l.steps, l.features, l.units, l.directions}) + (l.ragged ? "_ragged" : ""),
          inputs, op, [l](const Arrays& x) { return l.reference(x); },
          l.batch * l.steps + l.features + l.units};
}

const Family recurrent("Recurrent", [](const Family::Add& add) {
  for (const RnnCell cell : {RnnCell::gru, RnnCell::lstm}) {
    add(recurrent_case({cell, 2, 3, 4, 3, 1, false}));
    add(recurrent_case({cell, 7, 4, 3, 19, 2, true}));
    add(recurrent_case({cell, 3, 1, 2, 8, 1, true}));
    add(recurrent_case({cell, 2, 0, 2, 3, 2, false}));
    add(recurrent_case({cell, 0, 2, 2, 3, 1, false}));
  }
  add(recurrent_case({RnnCell::gru, 101, 2, 1, 1, 1, true}));
});

struct Slide {
  std::int64_t taps, stride;
  Padding padding;

  std::int64_t before(std::int64_t length) const {
    if (padding.rule != Padding::same)
      return padding.rule == Padding::causal ? taps - 1 : padding.columns.before;
    return std::max<std::int64_t>((windows(length) - 1) * stride + taps - length, 0) / 2;
  }
  std::int64_t windows(std::int64_t length) const {
    if (padding.rule != Padding::valid) return (length + stride - 1) / stride;
    const std::int64_t slack = length + padding.columns.before + padding.columns.after - taps;
    return length == 0 || slack < 0 ? 0 : slack / stride + 1;
  }
  /// Computes each window's result as `combine(index, the (tap, time) pairs within the sequence)`. Results
  /// after a sequence's last window are 0.
  template <class Combine>
  Array over(const Arrays& x, std::int64_t channels, Combine combine) const {
    return Array::of({x[0].shape[0], windows(x[0].shape[1]), channels}, [&](const Index& i) {
      const std::int64_t length = length_of(x, i[0]);
      std::vector<std::pair<std::int64_t, std::int64_t>> inside;
      for (std::int64_t tap = 0; tap < taps; ++tap) {
        if (const auto t = i[1] * stride - before(length) + tap; t >= 0 && t < length)
          inside.emplace_back(tap, t);
      }
      return i[1] < windows(length) ? combine(i, inside) : 0;
    });
  }
};

const Family windows("Sequences", [](const Family::Add& add) {
  const std::vector<std::pair<std::string, Slide>> slides = {{"valid", {3, 2, {}}},
                                                             {"same", {4, 3, Padding::same}},
                                                             {"causal", {2, 1, Padding::causal}},
                                                             {"margins", {3, 1, Margin{2, 1}}}};
  for (const auto& [name, slide] : slides) {
    const Slide s = slide;
    const auto padded = [](const Tensors& x) { return with_lengths(x[0], x.back()); };
    add({"conv1d_" + name,
         {real({9, 8, 2}), real({3, s.taps, 2}), real({3}), lengths(9, 8)},
         [=](const Tensors& x) { return conv1d(padded(x), x[1], {s.stride, s.padding, 1, 1, x[2]}); },
         [=](const Arrays& x) {
           return s.over(x, 3, [&](const Index& i, const auto& inside) {
             double total = x[2].values[i[2]];
             for (const auto& [tap, t] : inside)
               total += x[0][{i[0], t, 0}] * x[1][{i[2], tap, 0}] + x[0][{i[0], t, 1}] * x[1][{i[2], tap, 1}];
             return total;
           });
         },
         72});
    for (const bool is_max : {true, false}) {
      add({(is_max ? "max_pool1d_" : "average_pool1d_") + name,
           {real({7, 8, 1}), lengths(7, 8)},
           [=](const Tensors& x) {
             return (is_max ? max_pool1d : average_pool1d)(padded(x), s.taps, {s.stride, s.padding});
           },
           [=](const Arrays& x) {
             return s.over(x, 1, [&](const Index& i, const auto& inside) {
               double result = is_max ? -HUGE_VAL : 0;
               for (const auto& tap : inside) {
                 const double value = x[0][{i[0], tap.second, 0}];
                 result =
                     is_max ? std::max(result, value) : result + value / static_cast<double>(inside.size());
               }
               return result;
             });
           },
           s.taps});
    }
  }
  for (const std::int64_t batch : {0, 2}) {
    add({"conv2d_transpose_" + label({batch}),
         {real({batch, 3, 2, 4}), real({4, 3, 2, 1})},
         [](const Tensors& x) {
           return conv2d_transpose(
               x[0], x[1],
               {.strides = 2, .padding = {{1, 0}, {0, 0}}, .groups = 2, .output_padding = Size2D(1, 0)});
         },
         [=](const Arrays& x) {
           Array y = Array::of({batch, 7, 4, 2}, [](const Index&) { return 0; });
           for_each_index(join(x[0].shape, {3, 2}), [&](const Index& i) {
             if (const auto row = 2 * i[1] + i[4] - 1; row >= 0)
               y[{i[0], row, 2 * i[2] + i[5], i[3] / 2}] +=
                   x[0][{i[0], i[1], i[2], i[3]}] * x[1][{i[3], i[4], i[5], 0}];
           });
           return y;
         },
         12});
    add({"embedding_" + label({batch}),
         {real({4, 3}), integers({batch, 5}, 0, 4, int32), booleans({batch, 5})},
         [](const Tensors& x) { return look_up_rows(x[0], x[1], x[2], false); },
         [=](const Arrays& x) {
           return Array::of({batch, 5, 3}, [&](const Index& i) {
             return x[2][{i[0], i[1]}] * x[0][{static_cast<std::int64_t>(x[1][{i[0], i[1]}]), i[2]}];
           });
         },
         10});
  }
});

}  // namespace
}  // namespace tare::test
