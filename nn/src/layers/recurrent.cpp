// The GRU and LSTM layers.
#include <tare/nn/recurrent.h>
#include <tare/ops/assemble.h>
#include <tare/ops/math.h>
#include <tare/ops/random.h>
#include <tare/ops/view.h>

#include "layers/checks.h"
#include "model/omissions.h"
#include "model/state.h"
#include "recurrent/recurrent.h"
#include "tensor/precision.h"

namespace tare::nn {
namespace {

RnnCell kind_of(Recurrent::Cell cell) { return cell == Recurrent::Cell::gru ? RnnCell::gru : RnnCell::lstm; }
const char* name_of(Recurrent::Cell cell) { return cell == Recurrent::Cell::gru ? "GRU" : "LSTM"; }

Initializer with_open_forget_gate(const Initializer& initializer) {
  return [initializer](const Shape& shape, const TensorOptions& options) {
    Tensor bias = initializer(shape, options).clone();
    split(bias, 4)[1] += 1;
    return bias;
  };
}

}  // namespace

Recurrent::Recurrent(Cell cell, std::int64_t units, const RecurrentOptions& options)
    : cell_(cell),
      units_(at_least_one(name_of(cell), "units", units)),
      directions_(options.bidirectional ? 2 : 1),
      dropout_(checked_rate(name_of(cell), options.dropout)),
      return_sequences_(options.return_sequences) {
  if (at_least_one(name_of(cell), "layers", options.num_layers) == 1 && dropout_ > 0) {
    fail<ValueError>(
        "{}: dropout is applied between stacked layers, but there is only one; raise num_layers, or put a "
        "Dropout layer before this layer",
        name_of(cell));
  }
  if (options.stateful && options.bidirectional)
    fail<ValueError>(
        "{}: a bidirectional layer cannot be stateful, because its backward direction cannot continue from "
        "the previous batch",
        name_of(cell));
  if (options.stateful) ModuleState::of(*this).carried_state = std::make_unique<CarriedState>();
  describe(text("{}{}{}{}", units,
                options.num_layers > 1 ? text(", {} layers, dropout {}", options.num_layers, dropout_) : "",
                options.bidirectional ? ", bidirectional" : "", options.stateful ? ", stateful" : ""));
  const std::int64_t rows = gates_of(kind_of(cell)) * units;
  const Initializer input_bias = cell == Cell::lstm && options.unit_forget_bias
                                     ? with_open_forget_gate(options.bias_initializer)
                                     : options.bias_initializer;
  for (std::int64_t i = 0; i < options.num_layers * directions_; ++i) {
    std::vector<Parameter>& own = weights_.emplace_back();
    const auto declare = [&](const char* name, const Initializer& initializer, const Shape& shape,
                             const std::optional<Regularizer>& regularizer) {
      own.push_back(
          add_parameter(text("{}_l{}{}", name, i / directions_, i % directions_ == 1 ? "_reverse" : ""),
                        initializer, {options.dtype, regularizer, shape}));
    };
    declare("weight_ih", options.kernel_initializer, {rows, i < directions_ ? -1 : directions_ * units},
            options.kernel_regularizer);
    declare("weight_hh", options.recurrent_initializer, {rows, units}, options.recurrent_regularizer);
    if (!options.use_bias) continue;
    declare("bias_ih", input_bias, {rows}, {});
    declare("bias_hh", options.bias_initializer, {rows}, {});
  }
}

RecurrentResult Recurrent::all_layers(const Tensor& x, const Tensor& initial_state) const {
  const RnnCell cell = kind_of(cell_);
  require_shape(x.rank() == 3, name_of(cell_), x,
                "[batch, time, features]; an earlier recurrent layer needs return_sequences");
  require_type(name_of(cell_), x, weights_[0][0].dtype());

  const Shape state_shape{x.shape()[0], std::ssize(weights_), states_of(cell) * units_};
  // Under mixed precision, the state that the caller carries stays in float32, like the weights.
  const TensorOptions like_weights{weights_[0][0].dtype(), x.device()};
  Tensor initial = initial_state.defined() ? initial_state : zeros(state_shape, like_weights);
  if (like_weights.dtype == float32) initial = raised(initial);
  if (initial.shape() != state_shape) {
    fail<ShapeError>("{}: got a state of {}, expected {}: [batch, layers * directions, {}units]",
                     name_of(cell_), initial.shape(), state_shape, cell_ == Cell::lstm ? "2 * " : "");
  }
  require_type(text("the state of {}", name_of(cell_)), initial, weights_[0][0].dtype());

  const std::int64_t rows = gates_of(cell) * units_;
  Tensor y = x;
  Tensors states;
  for (std::int64_t first = 0; first < std::ssize(weights_); first += directions_) {
    if (first > 0 && dropout_ > 0 && acts_as_in_training()) y = dropout(y, dropout_);
    std::vector<RnnWeights> layer;
    for (const std::vector<Parameter>& own : std::span(weights_).subspan(first, directions_)) {
      const auto bias = [&](std::size_t i) {
        return i < own.size() ? own[i].value() : zeros({rows}, like_weights);
      };
      layer.push_back({own[0]({rows, y.shape()[2]}), own[1].value(), bias(2), bias(3)});
    }
    const Device device = layer[0].input.device();
    if (x.device() != device || initial.device() != device) {
      fail<DeviceError>(
          "{}: got an input on {} and a state on {}, but the weights are on {}; move them with to(device)",
          name_of(cell_), x.device(), initial.device(), device);
    }
    const RnnOutput output = recurrent_layer(
        cell, y, layer,
        weights_.size() == layer.size() ? initial : slice(initial, 1, {first, first + directions_}));
    y = output.sequence;
    states.push_back(output.state);
  }
  return {y, states.size() == 1 ? states[0] : concat(states, 1)};
}

RecurrentResult Recurrent::carrying_state(const Tensor& x, const Tensor& initial_state) const {
  CarriedState* carried = ModuleState::of(*this).carried_state.get();
  if (carried == nullptr || x.rank() != 3) return all_layers(x, initial_state);
  const Tensor last =
      carried->read(x, {std::ssize(weights_), states_of(kind_of(cell_)) * units_}, weights_[0][0].dtype());
  RecurrentResult result = all_layers(x, initial_state.defined() ? initial_state : last);
  carried->write(x, result.state);
  return result;
}

Tensor Recurrent::forward(const Tensor& x) const {
  const RecurrentResult result = carrying_state(x, {});
  if (return_sequences_) return result.sequence;
  return flatten(slice(slice(result.state, 1, {.start = -directions_}), 2, {.stop = units_}), 1);
}

RecurrentResult Recurrent::run(const Tensor& x, const Tensor& initial_state) const {
  RecurrentResult result;
  in_own_name([&] { return (result = carrying_state(x, initial_state)).sequence; });
  return result;
}

Tensor Recurrent::step(const Tensor& x, Tensor& state) const {
  return in_own_name([&] {
    if (directions_ > 1)
      fail<ValueError>("{}: a bidirectional layer needs the whole sequence, so it does not support step()",
                       name_of(cell_));
    require_shape(x.rank() == 2, text("{}::step", name_of(cell_)), x, "[batch, features]");
    const RecurrentResult result = all_layers(expand_dims(x, 1), state);
    state = result.state;
    return squeeze(result.sequence, 1);
  });
}

}  // namespace tare::nn
