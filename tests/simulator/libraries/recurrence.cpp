#include "simulator/libraries/recurrence.h"

#include <algorithm>
#include <cmath>

namespace tare::simulator {
namespace {

/// Unused elements between the pieces of the weights.
constexpr std::int64_t gap = 3;

std::int64_t linear_size(const Network& network, std::int64_t columns) {
  return network.hidden * (columns + 1) + 2 * gap;
}

/// One step of one sequence in one direction, as offsets into x, y and the tape.
struct Step {
  std::int64_t x, y, tape;
};

/// One sequence in one direction.
struct Track {
  std::int64_t direction;
  std::int64_t state;       ///< Its offset in h and c.
  std::vector<Step> steps;  ///< In the order of the forward pass.

  const double* h_before(std::int64_t step, const Values& first_h, const Values& y) const {
    return step == 0 ? &first_h[state] : &y[steps[step - 1].y];
  }
};

std::vector<Track> tracks(const Network& network, const Batch& batch) {
  std::vector<Track> all;
  for (std::int64_t direction = 0; direction < network.directions; ++direction) {
    for (std::int64_t sequence = 0; sequence < batch.size(); ++sequence) {
      Track track{direction, std::ssize(all) * network.hidden, {}};
      for (std::int64_t t = 0; t < batch.lengths[sequence]; ++t) {
        const std::int64_t row = batch.batch_major ? sequence * batch.steps + t : t * batch.size() + sequence;
        const std::int64_t y = (row * network.directions + direction) * network.hidden;
        track.steps.push_back({row * network.inputs, y, y * (network.gates() + 1)});
      }
      if (direction == 1) std::ranges::reverse(track.steps);
      all.push_back(std::move(track));
    }
  }
  return all;
}

void spoil_if_empty(const Network& network, const Track& track, State& state) {
  if (!track.steps.empty()) return;
  std::fill_n(&state.h[track.state], network.hidden, NAN);
  std::fill_n(&state.c[track.state], network.hidden, NAN);
}

/// A vector as it enters a matrix product.
template <class T>
std::vector<T> factor(const Network& network, const double* start, std::int64_t count) {
  std::vector<T> values(count);
  for (std::int64_t i = 0; i < count; ++i) values[i] = round_to_bits(start[i], network.product_bits);
  return values;
}

/// The results of a direction's linear layers.
template <class T>
std::vector<Values> apply_linears(const Network& network, std::int64_t direction,
                                  const std::vector<T>& weights, const double* x, const double* h) {
  const std::vector<T> input = factor<T>(network, x, network.inputs),
                       state = factor<T>(network, h, network.hidden);
  std::vector<Values> results;
  for (int layer = 0; layer < 2 * network.gates(); ++layer) {
    const auto [matrix, bias, columns] = network.linear(direction, layer);
    const std::vector<T>& in = layer < network.gates() ? input : state;
    Values& out = results.emplace_back(network.hidden);
    for (std::int64_t i = 0; i < network.hidden; ++i) {
      T sum = weights[bias + i];
      for (std::int64_t j = 0; j < columns; ++j) sum += weights[matrix + i * columns + j] * in[j];
      out[i] = sum;
    }
  }
  return results;
}

/// Between steps a state lies in memory.
void round_state(const Network& network, double* h, double* c) {
  for (std::int64_t unit = 0; unit < network.hidden; ++unit) {
    h[unit] = round_to_type(h[unit], network.storage);
    c[unit] = round_to_type(c[unit], network.storage);
  }
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// On the tape a step has a record for each unit, which the cells write and then replace with gradients.

/// The record is the four gates and the new c.
void lstm_forward(const std::vector<Values>& linears, std::int64_t unit, double& h, double& c,
                  double* record) {
  const auto sum = [&](int gate) { return linears[gate][unit] + linears[4 + gate][unit]; };
  const double i = sigmoid(sum(0)), f = sigmoid(sum(1)), g = std::tanh(sum(2)), o = sigmoid(sum(3));
  c = f * c + i * g;
  h = o * std::tanh(c);
  std::ranges::copy(std::array{i, f, g, o, c}, record);
}

void lstm_backward(double c_before, double& dh, double& dc, double* record) {
  const double i = record[0], f = record[1], g = record[2], o = record[3], squashed = std::tanh(record[4]);
  dc += dh * o * (1 - squashed * squashed);
  record[0] = dc * g * i * (1 - i);
  record[1] = dc * c_before * f * (1 - f);
  record[2] = dc * i * (1 - g * g);
  record[3] = dh * squashed * o * (1 - o);
  dc *= f;
  dh = 0;
}

/// The record is the three gates and the state's part of the candidate, which the reset gate scales.
void gru_forward(const std::vector<Values>& linears, std::int64_t unit, double& h, double* record) {
  const auto sum = [&](int gate) { return linears[gate][unit] + linears[3 + gate][unit]; };
  const double r = sigmoid(sum(0)), z = sigmoid(sum(1)), recalled = linears[5][unit];
  const double n = std::tanh(linears[2][unit] + r * recalled);
  h = (1 - z) * n + z * h;
  std::ranges::copy(std::array{r, z, n, recalled}, record);
}

void gru_backward(double h_before, double& dh, double* record) {
  const double r = record[0], z = record[1], n = record[2], recalled = record[3];
  const double dn = dh * (1 - z) * (1 - n * n);
  record[0] = dn * recalled * r * (1 - r);
  record[1] = dh * (h_before - n) * z * (1 - z);
  record[2] = dn;
  record[3] = dn * r;
  dh *= z;
}

/// The gradient of a linear layer's result, from the records of one step.
template <class T>
std::vector<T> result_gradient(const Network& network, int layer, const double* records) {
  const int place = !network.is_lstm && layer == 5 ? 3 : layer % network.gates();
  std::vector<T> gradient(network.hidden);
  for (std::int64_t i = 0; i < network.hidden; ++i) {
    gradient[i] = round_to_bits(records[i * (network.gates() + 1) + place], network.product_bits);
  }
  return gradient;
}

/// Adds what flows back through a direction's linear layers to `dx` and `dh`.
template <class T>
void reverse_linears(const Network& network, std::int64_t direction, const std::vector<T>& weights,
                     const double* records, double* dx, double* dh) {
  std::vector<T> d_input(dx, dx + network.inputs), d_state(dh, dh + network.hidden);
  for (int layer = 0; layer < 2 * network.gates(); ++layer) {
    const auto [matrix, bias, columns] = network.linear(direction, layer);
    const std::vector<T> out = result_gradient<T>(network, layer, records);
    std::vector<T>& in = layer < network.gates() ? d_input : d_state;
    for (std::int64_t i = 0; i < network.hidden; ++i) {
      for (std::int64_t j = 0; j < columns; ++j) in[j] += weights[matrix + i * columns + j] * out[i];
    }
  }
  std::ranges::copy(d_input, dx);
  std::ranges::copy(d_state, dh);
}

}  // namespace

// The layout is opaque, so this one is not the one to guess: last layer first, biases first, and gaps.
Linear Network::linear(std::int64_t direction, int layer) const {
  const std::int64_t pair = linear_size(*this, inputs) + linear_size(*this, hidden);
  const std::int64_t pairs_before = (gates() - layer % gates()) * directions - 1 - direction;
  const bool of_input = layer < gates();
  const std::int64_t bias = pairs_before * pair + (of_input ? linear_size(*this, hidden) : 0);
  return {bias + hidden + gap, bias, of_input ? inputs : hidden};
}

std::int64_t Network::weight_count() const {
  return directions * gates() * (linear_size(*this, inputs) + linear_size(*this, hidden));
}

State Recurrence::forward(const Values& weights, const Values& x, State state, Values& y,
                          double* tape) const {
  with_accumulator(network.storage, [&]<class T>(T) {
    const std::vector<T> factors = converted<T>(weights);
    for (const Track& track : tracks(network, batch)) {
      double* const h = &state.h[track.state];
      double* const c = &state.c[track.state];
      for (const Step& step : track.steps) {
        const std::vector<Values> linears = apply_linears(network, track.direction, factors, &x[step.x], h);
        for (std::int64_t unit = 0; unit < network.hidden; ++unit) {
          double* const record = tape + step.tape + unit * (network.gates() + 1);
          if (network.is_lstm) {
            lstm_forward(linears, unit, h[unit], c[unit], record);
          } else {
            gru_forward(linears, unit, h[unit], record);
          }
        }
        round_state(network, h, c);
        std::copy_n(h, network.hidden, &y[step.y]);
      }
      spoil_if_empty(network, track, state);
    }
  });
  return state;
}

State Recurrence::backward_data(const Values& weights, const State& first, const Values& y, const Values& dy,
                                State gradient, Values& dx, double* tape) const {
  with_accumulator(network.storage, [&]<class T>(T) {
    const std::vector<T> factors = converted<T>(weights);
    for (const Track& track : tracks(network, batch)) {
      double* const dh = &gradient.h[track.state];
      double* const dc = &gradient.c[track.state];
      for (std::int64_t t = std::ssize(track.steps) - 1; t >= 0; --t) {
        const Step& step = track.steps[t];
        for (std::int64_t unit = 0; unit < network.hidden; ++unit) {
          const std::int64_t record = unit * (network.gates() + 1);
          dh[unit] += dy[step.y + unit];
          if (network.is_lstm) {
            const double c_before =
                t == 0 ? first.c[track.state + unit] : tape[track.steps[t - 1].tape + record + 4];
            lstm_backward(c_before, dh[unit], dc[unit], tape + step.tape + record);
          } else {
            gru_backward(track.h_before(t, first.h, y)[unit], dh[unit], tape + step.tape + record);
          }
        }
        if (track.direction == 0) std::fill_n(&dx[step.x], network.inputs, 0);
        reverse_linears(network, track.direction, factors, tape + step.tape, &dx[step.x], dh);
        round_state(network, dh, dc);
      }
      spoil_if_empty(network, track, gradient);
    }
  });
  return gradient;
}

void Recurrence::backward_weights(const Values& x, const Values& first_h, const Values& y, const double* tape,
                                  Values& gradient) const {
  with_accumulator(network.storage, [&]<class T>(T) {
    std::vector<T> sums = converted<T>(gradient);
    for (const Track& track : tracks(network, batch)) {
      for (std::int64_t t = 0; t < std::ssize(track.steps); ++t) {
        const Step& step = track.steps[t];
        for (int layer = 0; layer < 2 * network.gates(); ++layer) {
          const auto [matrix, bias, columns] = network.linear(track.direction, layer);
          const std::vector<T> in = factor<T>(
              network, layer < network.gates() ? &x[step.x] : track.h_before(t, first_h, y), columns);
          const std::vector<T> out = result_gradient<T>(network, layer, tape + step.tape);
          for (std::int64_t i = 0; i < network.hidden; ++i) {
            sums[bias + i] += out[i];
            for (std::int64_t j = 0; j < columns; ++j) sums[matrix + i * columns + j] += out[i] * in[j];
          }
        }
      }
    }
    gradient = converted<double>(sums);
  });
}

}  // namespace tare::simulator
