// RNN, GRU and LSTM. Common settings use the kernels of Tare's layers, and the rest run one time step at a
// time.
#include "recurrent/recurrent.h"

#include <tare/ops/assemble.h>
#include <tare/ops/matmul.h>
#include <tare/ops/sequence.h>
#include <tare/ops/view.h>

#include "base/fail.h"
#include "ops/functions.h"

namespace tare::onnx {
namespace {

enum RecurrentInput : std::uint8_t {
  sequence,
  input_weight,
  recurrent_weight,
  biases,
  lengths,
  first_h,
  first_c,
  peepholes
};

/// A node's operands, with the batch first.
struct Recurrent {
  explicit Recurrent(const Call& call)
      : call(call),
        gates(call.node.type == "LSTM"  ? 4
              : call.node.type == "GRU" ? 3
                                        : 1),
        is_batch_first(call.flag("layout")) {
    const Shape input = call.inputs[sequence].shape(), w = call.inputs[input_weight].shape(),
                r = call.inputs[recurrent_weight].shape();
    directions = call.word("direction") == "bidirectional" ? 2 : 1;
    units = r.rank() == 3 ? r[2] : 0;
    if (input.rank() != 3 || units < 1 || units != call.integer("hidden_size", units) ||
        r != Shape{directions, gates * units, units} || w != Shape{directions, gates * units, input[2]}) {
      fail<ShapeError>("{}: an input of {} and weights of {} and {} do not fit its settings", call.node.type,
                       input, w, r);
    }
    x = call[sequence].in_order(order());
    if (call.has(lengths)) ends = call.plain(lengths).to(int64);
    const TensorOptions kind{call.inputs[input_weight].dtype(), x.device()};
    const auto or_zeros = [&](RecurrentInput which, const Order& axes, const Shape& shape) {
      if (!call.has(which)) return zeros(shape, kind);
      if (call.inputs[which].rank() == shape.rank() && call[which].in_order(axes).shape() == shape)
        return call[which].in_order(axes);
      fail<ShapeError>("{}: input {} is {}, which does not fit the others", call.node.type, +which,
                       call.inputs[which].shape());
    };
    bias = or_zeros(biases, {0, 1}, {directions, 2 * gates * units});
    h = or_zeros(first_h, order(), {x.shape()[0], directions, units});
    if (gates == 4) c = or_zeros(first_c, order(), h.shape());
  }

  /// Returns the axis order that puts the batch first, for the input and the states.
  Order order() const { return is_batch_first ? Order{0, 1, 2} : Order{1, 0, 2}; }

  std::vector<std::string> usual_activations() const {
    std::vector<std::string> all;
    for (int d = 0; d < directions; ++d) {
      if (gates > 1) all.emplace_back("Sigmoid");
      all.insert(all.end(), gates == 4 ? 2 : 1, "Tanh");
    }
    return all;
  }
  std::vector<std::string> activations() const {
    const Attribute* given = call.node.find("activations");
    if (given != nullptr && given->word_list.size() < usual_activations().size())
      fail<ValueError>("{}: got {} activations, expected {}", call.node.type, given->word_list.size(),
                       usual_activations().size());
    return given != nullptr ? given->word_list : usual_activations();
  }
  bool has_kernel() const {
    return gates > 1 && activations() == usual_activations() && call.node.find("clip") == nullptr &&
           !call.has(peepholes) && (gates == 4 || call.flag("linear_before_reset"));
  }

  /// Reorders the gates into PyTorch's order, which Tare uses. ONNX's order is input, output, forget, cell
  /// for an LSTM, and update, reset, new for a GRU.
  Tensor in_our_order(const Tensor& stacked) const {
    const Tensors g = split(stacked, gates);
    return concat(gates == 4 ? Tensors{g[0], g[2], g[3], g[1]} : Tensors{g[1], g[0], g[2]});
  }

  RnnOutput by_kernel(const Tensor& input) const {
    std::vector<RnnWeights> weights;
    for (int d = 0; d < directions; ++d) {
      const Tensors both = split(bias[d], 2);
      weights.push_back({in_our_order(call.plain(input_weight)[d]),
                         in_our_order(call.plain(recurrent_weight)[d]), in_our_order(both[0]),
                         in_our_order(both[1])});
    }
    const RnnOutput y = recurrent_layer(gates == 4 ? RnnCell::lstm : RnnCell::gru,
                                        ends.defined() ? with_lengths(input, ends) : input, weights,
                                        gates == 4 ? concat({h, c}, -1) : h);
    return {ends.defined() ? with_lengths(y.sequence, {}) : y.sequence, y.state};
  }

  /// Returns the next h, and for an LSTM also the next c. `projected` already includes the input bias.
  Tensors step(int d, const Tensor& projected, const Tensors& state) const {
    const auto activate = [&, names = activations()](std::size_t which, Tensor y) {
      if (const Attribute* limit = call.node.find("clip"); limit != nullptr && which < 2)
        y = clip(y, -limit->real_list[0], limit->real_list[0]);
      const std::string& name = names[d * usual_activations().size() / directions + which];
      return name == "Relu" ? relu(y) : name == "Tanh" ? tanh(y) : sigmoid(y);
    };
    const Tensors weights = split(call.plain(recurrent_weight)[d], gates),
                  own_biases = split(split(bias[d], 2)[1], gates);
    const Tensors in = split(projected, gates, -1);
    const auto from = [&](const Tensor& last, int gate) {
      return matmul(last, transpose(weights[gate])) + own_biases[gate];
    };
    const auto total = [&](int gate) { return in[gate] + from(state[0], gate); };
    if (gates == 1) return {activate(0, total(0))};
    if (gates == 3) {
      const Tensor update = activate(0, total(0)), reset = activate(0, total(1));
      const Tensor fresh = activate(
          1,
          in[2] + (call.flag("linear_before_reset") ? reset * from(state[0], 2) : from(reset * state[0], 2)));
      return {(1 - update) * fresh + update * state[0]};
    }
    const auto gate = [&](int which, const Tensor& cell) {
      return activate(0, call.has(peepholes) ? total(which) + split(call.plain(peepholes)[d], 3)[which] * cell
                                             : total(which));
    };
    const Tensor cell = gate(2, state[1]) * state[1] + gate(0, state[1]) * activate(1, total(3));
    return {gate(1, cell) * activate(2, cell), cell};
  }

  RnnOutput step_by_step(const Tensor& input) const {
    Tensors sequences, states;
    for (int d = 0; d < directions; ++d) {
      const auto turned = [&](const Tensor& y) { return d == 1 ? reversed_sequences(y, ends) : y; };
      const Tensor projected =
          matmul(turned(input), transpose(call.plain(input_weight)[d])) + split(bias[d], 2)[0];
      Tensors state{select(h, 1, d)}, outputs;
      if (gates == 4) state.push_back(select(c, 1, d));
      for (std::int64_t t = 0; t < input.shape()[1]; ++t) {
        const Tensors next = step(d, select(projected, 1, t), state);
        const Tensor is_real = ends.defined() ? expand_dims(ends > t, 1) : Tensor();
        for (std::size_t i = 0; i < next.size(); ++i)
          state[i] = ends.defined() ? where(is_real, next[i], state[i]) : next[i];
        outputs.push_back(ends.defined() ? where(is_real, next[0], 0) : next[0]);
      }
      sequences.push_back(turned(stack(outputs, 1)));
      states.push_back(concat(state, -1));
    }
    return {concat(sequences, -1), stack(states, 1)};
  }

  const Call& call;
  int gates;
  bool is_batch_first;
  std::int64_t directions, units;
  Tensor x, ends, bias, h, c;
};

}  // namespace

Values run_recurrent(const Call& call) {
  const Recurrent layer(call);
  const auto turned = [&](const Tensor& y) {
    return call.word("direction") == "reverse" ? reversed_sequences(y, layer.ends) : y;
  };
  const RnnOutput y =
      layer.has_kernel() ? layer.by_kernel(turned(layer.x)) : layer.step_by_step(turned(layer.x));
  const Tensor each_direction =
      reshape(turned(y.sequence), join(layer.x.shape().slice(0, 2), {layer.directions, layer.units}));
  Values outputs{{each_direction, layer.is_batch_first ? Order{0, 1, 2, 3} : Order{2, 0, 1, 3}}};
  for (const Tensor& state : split(y.state, layer.gates == 4 ? 2 : 1, -1))
    outputs.emplace_back(state, layer.order());
  return outputs;
}

}  // namespace tare::onnx
