// One layer of GRU or LSTM cells and its gradients, from the definition.
#pragma once

#include "simulator/libraries/operand.h"

namespace tare::simulator {

/// Where a row-major matrix of (hidden, columns) and its bias lie among the weights.
struct Linear {
  std::int64_t matrix, bias, columns;
};

struct Network {
  bool is_lstm = false;
  std::int64_t directions = 1, inputs = 0, hidden = 0;
  int product_bits = float64_bits;  ///< What the factors of matrix products are rounded to.
  /// What states and their gradients are rounded to at each step, and the type of the tape.
  cudaDataType storage = CUDA_R_64F;

  /// Input, forget, candidate and output; or reset, update and candidate.
  int gates() const { return is_lstm ? 4 : 3; }
  /// A direction has a linear layer of the input for each gate, and then one of the state for each.
  Linear linear(std::int64_t direction, int layer) const;
  /// Gaps included.
  std::int64_t weight_count() const;
};

/// Sequences that are padded to the same number of steps. Each step of each has a row in x and in y.
struct Batch {
  bool batch_major = false;
  std::int64_t steps = 0;
  std::vector<int> lengths;

  std::int64_t size() const { return std::ssize(lengths); }
  std::int64_t rows() const { return size() * steps; }
  bool operator==(const Batch&) const = default;
};

/// Each is (direction, sequence, hidden). A GRU ignores c.
struct State {
  Values h, c;
};

/// The passes leave the padding rows of their results alone. They share a tape, on which forward() writes the
/// gates, and backward_data() replaces them with their gradients.
struct Recurrence {
  Network network;
  Batch batch;

  std::int64_t tape_size() const {
    return batch.rows() * network.directions * (network.gates() + 1) * network.hidden;
  }

  /// Returns the final state. That of an empty sequence is NaN, as cuDNN does not say what it is.
  State forward(const Values& weights, const Values& x, State state, Values& y, double* tape) const;
  /// Takes the gradient of the final state and returns that of the first, again NaN for an empty sequence.
  State backward_data(const Values& weights, const State& first, const Values& y, const Values& dy,
                      State gradient, Values& dx, double* tape) const;
  /// Adds to `gradient`.
  void backward_weights(const Values& x, const Values& first_h, const Values& y, const double* tape,
                        Values& gradient) const;
};

}  // namespace tare::simulator
