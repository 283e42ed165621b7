// A recurrent layer unrolled into differentiable ops, for second derivatives. cells.h has the equations.
#include <tare/core/precision.h>
#include <tare/ops/assemble.h>
#include <tare/ops/math.h>
#include <tare/ops/matmul.h>
#include <tare/ops/view.h>

#include "dispatch/elementwise.h"
#include "recurrent/op.h"

namespace tare {
namespace {

/// Returns the state after one time step. `x` holds the projected input for each gate, and `r` holds the
/// recurrent product for each gate.
Tensor next_state(RnnCell cell, const Tensors& x, const Tensors& r, const Tensor& state) {
  const auto gate = [&](int i) { return sigmoid(x[i] + r[i]); };
  if (cell == RnnCell::gru) {
    const Tensor fresh = tanh(x[2] + gate(0) * r[2]);
    return fresh + gate(1) * (state - fresh);
  }
  const Tensor c = gate(1) * split(state, 2, 1)[1] + gate(0) * tanh(x[2] + r[2]);
  return concat({gate(3) * tanh(c), c}, 1);
}

}  // namespace

RnnOutput unrolled(RnnCell cell, bool reversed, const Tensors& inputs) {
  const PrecisionScope precision(PrecisionPolicy::full);
  const DType dtype = inputs[0].dtype();
  const auto wide = [&](int i) { return inputs[i].to(compute_type(dtype)); };
  const Tensor projected = wide(0) + wide(4), weight = transpose(wide(1)), bias = wide(5);
  const Tensor& lengths = inputs[3];
  const std::int64_t steps = projected.shape()[1], units = weight.shape()[0];
  const auto h_of = [&](const Tensor& state) { return slice(state, 1, {.stop = units}); };
  if (steps == 0) return {slice(inputs[0], 2, {.stop = units}), inputs[2]};

  Tensor state = wide(2);
  Tensors outputs(steps);
  for (std::int64_t turn = 0; turn < steps; ++turn) {
    const std::int64_t time = reversed ? steps - 1 - turn : turn;
    const Tensor next = next_state(cell, split(select(projected, 1, time), gates_of(cell), 1),
                                   split(matmul(h_of(state), weight) + bias, gates_of(cell), 1), state);
    const Tensor is_real = lengths.elements() > 0 ? expand_dims(lengths > time, 1) : Tensor();
    outputs[time] = is_real.defined() ? where(is_real, h_of(next), 0) : h_of(next);
    state = is_real.defined() ? where(is_real, next, state) : next;
  }
  return {stack(outputs, 1).to(dtype), state.to(dtype)};
}

}  // namespace tare
