// One time step of a GRU or LSTM for one sequence, for all devices. `Lanes` loads and stores the units that
// are computed together: one unit in a CUDA kernel, and a SIMD pack on the CPU. Below, x is the projected
// input and r is the recurrent product, each with its bias:
//
//   GRU   reset, update = sigmoid(x + r);  new = tanh(x + reset r);  h = new + update (h - new)
//   LSTM  in, forget, out = sigmoid(x + r);  c = forget c + in tanh(x + r);  h = out tanh(c)
//
// The forward pass saves the activated gates and one `extra` tensor: the r of `new` for a GRU, and c for an
// LSTM.
#pragma once

#include <cmath>

#include "common/checks.h"
#include "recurrent/op.h"

namespace tare {

/// The sizes of a Recurrence, and the order of its steps.
struct Sweep {
  static Sweep of(const Recurrence& op, const Signature& signature) {
    const Shape& gates = signature.inputs[0].shape;
    return {gates[0], gates[1], signature.inputs[1].shape[1], op.reversed};
  }

  /// Returns the time index that the forward pass processes in iteration `turn`.
  TARE_PORTABLE std::int64_t time_of(std::int64_t turn) const { return reversed ? steps - 1 - turn : turn; }
  TARE_PORTABLE std::int64_t length(std::int64_t row) const {
    return lengths != nullptr ? lengths[row] : steps;
  }

  std::int64_t batch, steps, units;
  bool reversed;
  const std::int64_t* lengths = nullptr;
};

template <class V>
TARE_PORTABLE V logistic(V x) {
  using std::exp;
  return V(1) / (V(1) + exp(-x));
}

template <RnnCell cell, class T>
struct ForwardStep : Sweep {
  static constexpr int count = gates_of(cell);

  /// `product` is [batch, gates * units], and holds h times the recurrent weight for the current step.
  ForwardStep(const Sweep& sweep, const Launch& launch, T* product)
      : Sweep(sweep),
        projected(launch.in<T>(0)),
        input_bias(launch.in<T>(4)),
        recurrent_bias(launch.in<T>(5)),
        product(product),
        gates(launch.out<T>(0)),
        y(launch.out<T>(1)),
        extra(launch.out<T>(2)),
        state(launch.out<T>(3)) {
    lengths = launch.in<std::int64_t>(3);
  }

  template <class Lanes>
  TARE_PORTABLE void operator()(Lanes lanes, std::int64_t row, std::int64_t time, std::int64_t unit) const {
    using std::tanh;
    using V = decltype(lanes.load(y));
    const std::int64_t at = (row * steps + time) * units + unit;
    const std::int64_t first_gate = (at - unit) * count + unit;
    if (time >= length(row)) return lanes.store(y + at, V(0));

    V x[count], r[count];
    for (int i = 0; i < count; ++i) {
      x[i] = lanes.load(projected + first_gate + i * units) + lanes.load(input_bias + i * units + unit);
      r[i] = lanes.load(product + (row * count + i) * units + unit) +
             lanes.load(recurrent_bias + i * units + unit);
    }
    T* own = state + row * states_of(cell) * units + unit;
    x[0] = logistic(x[0] + r[0]);
    x[1] = logistic(x[1] + r[1]);
    V h;
    if constexpr (cell == RnnCell::gru) {
      x[2] = tanh(x[2] + x[0] * r[2]);
      h = x[2] + x[1] * (lanes.load(own) - x[2]);
      lanes.store(extra + at, r[2]);
    } else {
      x[2] = tanh(x[2] + r[2]);
      x[3] = logistic(x[3] + r[3]);
      const V c = x[1] * lanes.load(own + units) + x[0] * x[2];
      h = x[3] * tanh(c);
      lanes.store(own + units, c);
      lanes.store(extra + at, c);
    }
    for (int i = 0; i < count; ++i) lanes.store(gates + first_gate + i * units, x[i]);
    lanes.store(own, h);
    lanes.store(y + at, h);
  }

  const T *projected, *input_bias, *recurrent_bias;
  T *product, *gates, *y, *extra, *state;
};

/// One time step of the backward pass. It updates `dstate`, except for the part that flows through the
/// recurrent weight. The caller adds that part from `dproduct`.
template <RnnCell cell, class T>
struct BackwardStep : Sweep {
  static constexpr int count = gates_of(cell);

  BackwardStep(const Sweep& sweep, const Launch& launch)
      : Sweep(sweep),
        gates(launch.in<T>(0)),
        initial(launch.in<T>(2)),
        y(launch.in<T>(4)),
        extra(launch.in<T>(5)),
        dy(launch.in<T>(6)),
        dprojected(launch.out<T>(0)),
        previous(launch.out<T>(1)),
        dproduct(launch.out<T>(cell == RnnCell::gru ? 2 : 0)),
        dstate(launch.out<T>(3)) {
    lengths = launch.in<std::int64_t>(3);
  }

  template <class Lanes>
  TARE_PORTABLE void operator()(Lanes lanes, std::int64_t row, std::int64_t time, std::int64_t unit) const {
    using std::tanh;
    using V = decltype(lanes.load(y));
    const std::int64_t at = (row * steps + time) * units + unit;
    const std::int64_t first_gate = (at - unit) * count + unit;
    const V one(1);
    V d[count], old_h(0), reset(0);
    for (V& each : d) each = V(0);

    if (time < length(row)) {
      const std::int64_t own = row * states_of(cell) * units + unit;
      const bool is_first = time == (reversed ? length(row) - 1 : 0);
      const std::int64_t before = reversed ? at + units : at - units;
      V g[count];
      for (int i = 0; i < count; ++i) g[i] = lanes.load(gates + first_gate + i * units);
      const V dh = lanes.load(dstate + own) + lanes.load(dy + at);
      old_h = lanes.load(is_first ? initial + own : y + before);
      if constexpr (cell == RnnCell::gru) {
        reset = g[0];
        d[2] = dh * (one - g[1]) * (one - g[2] * g[2]);
        d[1] = dh * (old_h - g[2]) * g[1] * (one - g[1]);
        d[0] = d[2] * lanes.load(extra + at) * g[0] * (one - g[0]);
        lanes.store(dstate + own, dh * g[1]);
      } else {
        const V squashed = tanh(lanes.load(extra + at));
        const V dc = lanes.load(dstate + own + units) + dh * g[3] * (one - squashed * squashed);
        d[0] = dc * g[2] * g[0] * (one - g[0]);
        d[1] = dc * lanes.load(is_first ? initial + own + units : extra + before) * g[1] * (one - g[1]);
        d[2] = dc * g[0] * (one - g[2] * g[2]);
        d[3] = dh * squashed * g[3] * (one - g[3]);
        lanes.store(dstate + own, V(0));
        lanes.store(dstate + own + units, dc * g[1]);
      }
    }

    lanes.store(previous + at, old_h);
    for (int i = 0; i < count; ++i) {
      lanes.store(dprojected + first_gate + i * units, d[i]);
      if constexpr (cell == RnnCell::gru)
        lanes.store(dproduct + first_gate + i * units, i == 2 ? d[i] * reset : d[i]);
    }
  }

  const T *gates, *initial, *y, *extra, *dy;
  T *dprojected, *previous, *dproduct, *dstate;
};

/// The Prepare function for a device whose kernels are `TheKernel<cell, T>`.
template <template <RnnCell, class> class TheKernel>
std::unique_ptr<Kernel> prepare_recurrence(const Op& op, const Signature& signature) {
  const auto& recurrence = static_cast<const Recurrence&>(op);
  return with_real_type(signature.inputs[0].dtype, [&]<class T>(T) -> std::unique_ptr<Kernel> {
    if (recurrence.cell == RnnCell::gru)
      return std::make_unique<TheKernel<RnnCell::gru, T>>(recurrence, signature);
    return std::make_unique<TheKernel<RnnCell::lstm, T>>(recurrence, signature);
  });
}

}  // namespace tare
