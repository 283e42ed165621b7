// The basic layers. Here and in the other headers of layers, the names, meanings and defaults of options are
// those of Keras 3, and input sizes are learnt on first use.
//
//   nn::Sequential model{nn::Dense(64, {.activation = nn::relu}), nn::Dropout(0.5), nn::Dense(10)};
#pragma once

#include <tare/nn/module.h>

namespace tare::nn {

/// Runs its layers in turn. They are named by position: "0", "1" and so on.
class TARE_API Sequential : public Module {
 public:
  Sequential() = default;
  Sequential(std::initializer_list<Layer> layers);

  Sequential& add(const Layer& layer);
  const std::vector<Layer>& layers() const { return *layers_; }
  Tensor forward(const Tensor& x) const override;
  /// For a first layer with named inputs, or a last one with named outputs.
  Fields forward(const Fields& inputs) const override;

 private:
  std::shared_ptr<std::vector<Layer>> layers_ = std::make_shared<std::vector<Layer>>();
};

/// What add_lora() does with a Dense that its targets do not name. `adapted` applies only if there are none.
enum class UnderLora : std::uint8_t { adapted, frozen, trained };

struct DenseOptions {
  Activation activation = linear;
  bool use_bias = true;
  Initializer kernel_initializer = glorot_uniform;
  Initializer bias_initializer = constant(0);
  std::optional<Regularizer> kernel_regularizer = {};
  std::optional<Regularizer> bias_regularizer = {};
  DType dtype = float32;
  std::optional<Parameter> tied_weight = {};  ///< Another layer's, such as an Embedding's, to use as its own.
  std::optional<UnderLora> under_lora = {};   ///< If absent, adapted, or frozen if its weight is tied.
};

/// [..., in] to [..., units], with "weight" of [units, in] and "bias" of [units].
class TARE_API Dense : public Module {
 public:
  explicit Dense(std::int64_t units, const DenseOptions& options = {});
  Tensor forward(const Tensor& x) const override;
  const Parameter& weight() const { return weight_; }

 private:
  std::int64_t units_;
  Activation activation_;
  Parameter weight_;
  std::optional<Parameter> bias_;
};

/// Merges every axis but the batch. Padding becomes zeros.
struct TARE_API Flatten : Lambda {
  Flatten();
};

/// Gives each sample this shape, in which one extent may be -1. Padding becomes zeros.
struct TARE_API Reshape : Lambda {
  explicit Reshape(const Shape& target_shape);
};

/// Acts only while Training is active.
struct TARE_API Dropout : Lambda {
  explicit Dropout(double rate);
};

struct PReLUOptions {
  Initializer alpha_initializer = constant(0);
  DType dtype = float32;
};

/// prelu() with a learnt slope for each channel, "weight". Unlike in Keras, all other axes share it.
class TARE_API PReLU : public Module {
 public:
  explicit PReLU(const PReLUOptions& options = {});
  Tensor forward(const Tensor& x) const override;

 private:
  Parameter alpha_;
};

}  // namespace tare::nn
