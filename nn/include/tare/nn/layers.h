// The basic layers. The options of all Tare's layers follow Keras 3 in name, meaning and default, except
// where noted. A layer infers its input size on first use, so you give only the output size.
//
//   nn::Sequential model{nn::Dense(64, {.activation = nn::relu}), nn::Dropout(0.5), nn::Dense(10)};
#pragma once

#include <tare/nn/module.h>

namespace tare::nn {

/// A model that passes its input through a list of layers in order. The layers are named by position: "0",
/// "1" and so on.
class TARE_API Sequential : public Module {
 public:
  Sequential() = default;
  /// Creates a model from a list of modules and activations.
  Sequential(std::initializer_list<Layer> layers);

  /// Appends a layer, and returns this model.
  Sequential& add(const Layer& layer);
  /// Returns the layers in order.
  const std::vector<Layer>& layers() const { return *layers_; }
  Tensor forward(const Tensor& x) const override;
  /// Runs the layers when the first one takes named inputs, or the last one returns named outputs.
  Fields forward(const Fields& inputs) const override;

 private:
  std::shared_ptr<std::vector<Layer>> layers_ = std::make_shared<std::vector<Layer>>();
};

/// What add_lora() does with a Dense layer that LoraOptions::targets does not name.
enum class UnderLora : std::uint8_t {
  adapted,  ///< The layer gets an adapter if `targets` is empty, and is only frozen otherwise.
  frozen,   ///< The layer is frozen, and gets no adapter.
  trained   ///< The layer stays fully trainable, as a new output head should.
};

/// Options for Dense.
struct DenseOptions {
  Activation activation = linear;
  bool use_bias = true;
  Initializer kernel_initializer = glorot_uniform;
  Initializer bias_initializer = constant(0);
  std::optional<Regularizer> kernel_regularizer = {};
  std::optional<Regularizer> bias_regularizer = {};
  DType dtype = float32;
  /// Another layer's weight, such as Embedding::weight(), to share instead of creating a new one.
  std::optional<Parameter> tied_weight = {};
  /// How add_lora() treats this layer. The default is `adapted`, or `frozen` if the weight is tied.
  std::optional<UnderLora> under_lora = {};
};

/// A fully connected layer, like `Linear` in PyTorch. It maps `[..., in]` to `[..., units]`. Its "weight" is
/// `[units, in]`, and its "bias" is `[units]`.
class TARE_API Dense : public Module {
 public:
  explicit Dense(std::int64_t units, const DenseOptions& options = {});
  Tensor forward(const Tensor& x) const override;
  /// Returns the weight, for example to tie it to another layer.
  const Parameter& weight() const { return weight_; }

 private:
  std::int64_t units_;
  Activation activation_;
  Parameter weight_;
  std::optional<Parameter> bias_;
};

/// Merges all axes except the batch axis into one. In a padded batch, it sets the padding to 0 and drops the
/// sequence lengths.
struct TARE_API Flatten : Lambda {
  Flatten();
};

/// Reshapes each sample to `target_shape`, which excludes the batch axis and may have one extent of -1. In a
/// padded batch, it sets the padding to 0 and drops the sequence lengths.
struct TARE_API Reshape : Lambda {
  explicit Reshape(const Shape& target_shape);
};

/// In training mode (see Training), sets each element to 0 with probability `rate`, and scales the others by
/// `1 / (1 - rate)`. Otherwise it returns its input unchanged.
struct TARE_API Dropout : Lambda {
  explicit Dropout(double rate);
};

/// Options for PReLU.
struct PReLUOptions {
  Initializer alpha_initializer = constant(0);  ///< Initialises the slopes.
  DType dtype = float32;
};

/// A leaky ReLU that learns one slope per channel, in a parameter named "weight". Keras instead learns a
/// slope for every element of a sample.
class TARE_API PReLU : public Module {
 public:
  explicit PReLU(const PReLUOptions& options = {});
  Tensor forward(const Tensor& x) const override;

 private:
  Parameter alpha_;
};

}  // namespace tare::nn
