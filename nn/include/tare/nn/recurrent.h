// GRU and LSTM layers, for inputs of shape `[batch, time, features]`. In a padded batch, both directions read
// only the real steps of each sequence, and the outputs in the padding are 0.
//
//   auto [memory, state] = encoder.run(source);   // a whole sequence
//   Tensor y = decoder.step(token, state);        // one step, which replaces the state
#pragma once

#include <tare/nn/module.h>

namespace tare::nn {

/// Options for GRU and LSTM.
struct RecurrentOptions {
  std::int64_t num_layers = 1;  ///< The number of stacked layers.
  bool bidirectional = false;   ///< Runs in both directions, and concatenates the two outputs.
  /// The dropout rate between stacked layers, as in PyTorch. Keras applies it to the inputs instead.
  double dropout = 0;
  /// Makes forward() return the output of every step, `[batch, time, directions * units]`. Otherwise it
  /// returns only the last output of each direction, `[batch, directions * units]`.
  bool return_sequences = false;
  bool use_bias = true;
  Initializer kernel_initializer = glorot_uniform;  ///< Initialises the input-to-hidden weights.
  Initializer recurrent_initializer = orthogonal;   ///< Initialises the hidden-to-hidden weights.
  Initializer bias_initializer = constant(0);
  bool unit_forget_bias = true;  ///< Adds 1 to the initial bias of an LSTM's forget gate.
  std::optional<Regularizer> kernel_regularizer = {};
  std::optional<Regularizer> recurrent_regularizer = {};
  DType dtype = float32;
  /// Carries the state from one batch to the next, as in Keras, until you call Module::reset_state(). No
  /// gradient flows between batches, so this gives truncated backpropagation through time.
  ///
  /// Row i of each batch must continue row i of the previous batch. All batches must therefore have the same
  /// size, and must not be shuffled. Training, validation and prediction share the one state. Checkpoints
  /// include the state, but weights files do not.
  bool stateful = false;
};

/// The result of Recurrent::run().
struct RecurrentResult {
  Tensor sequence;  ///< The last layer's output at every step, `[batch, time, directions * units]`.
  /// The state after each sequence's last step, in the layout that Recurrent describes. An empty sequence
  /// keeps its initial state.
  Tensor state;
};

/// The base class of GRU and LSTM.
///
/// A GRU's state has the shape `[batch, layers * directions, units]`, with the forward direction first within
/// each layer. An LSTM's state is twice as wide, and holds h followed by c along the last axis. An undefined
/// tensor stands for a state of zeros.
///
/// The parameters have PyTorch's names, shapes and gate order. They are "weight_ih_l0", "weight_hh_l0",
/// "bias_ih_l0" and "bias_hh_l0", then the same names ending in "_reverse" for the backward direction, and
/// then those of the next layer.
///
/// Under mixed precision, output sequences and the result of step() are in 16 bits. The state is float32, and
/// so is the last output that forward() returns without `return_sequences`. Within a sequence, cuDNN rounds
/// the state to 16 bits at each step, whereas Tare's own kernels keep it in float32.
///
/// On a GPU, each layer is one call to cuDNN. Tare's own kernels run instead for single steps, for bfloat16
/// before sm_80 or cuDNN 9.13, and if `TARE_CUDNN_RNN=0` is set. cuDNN reads sequence lengths on the host, so
/// its calls run between CUDA graphs. Lengths that were computed on the GPU, as with `mask_zero`, make the
/// host wait.
class TARE_API Recurrent : public Module {
 public:
  /// The kind of recurrent cell.
  enum class Cell : bool { gru, lstm };
  /// Creates a GRU or an LSTM, for programs that choose the cell at run time.
  Recurrent(Cell cell, std::int64_t units, const RecurrentOptions& options = {});

  /// Returns the last output, or the output of every step if `return_sequences` is set.
  Tensor forward(const Tensor& x) const override;
  /// Runs whole sequences from `initial_state`, and returns both the output of every step and the final
  /// state.
  RecurrentResult run(const Tensor& x, const Tensor& initial_state = {}) const;
  /// Runs one time step, for decoding. It maps `x` of shape `[batch, features]` to an output of shape
  /// `[batch, units]`, and replaces `state` with the new state. The layer must not be bidirectional. The
  /// state that a stateful layer carries between batches is neither used nor changed.
  Tensor step(const Tensor& x, Tensor& state) const;

 private:
  RecurrentResult carrying_state(const Tensor& x, const Tensor& initial_state) const;
  RecurrentResult all_layers(const Tensor& x, const Tensor& initial_state) const;

  Cell cell_;
  std::int64_t units_, directions_;
  double dropout_;
  bool return_sequences_;
  std::vector<std::vector<Parameter>> weights_;  // For each layer and direction.
};

/// A gated recurrent unit layer with `units` hidden features. Recurrent describes its state and parameters.
struct TARE_API GRU : Recurrent {
  explicit GRU(std::int64_t units, const RecurrentOptions& options = {})
      : Recurrent(Cell::gru, units, options) {}
};

/// A long short-term memory layer with `units` hidden features. Recurrent describes its state and parameters.
struct TARE_API LSTM : Recurrent {
  explicit LSTM(std::int64_t units, const RecurrentOptions& options = {})
      : Recurrent(Cell::lstm, units, options) {}
};

}  // namespace tare::nn
