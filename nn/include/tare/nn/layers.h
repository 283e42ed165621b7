// The standard layers. Names, meanings and defaults of options are those of Keras 3; input sizes are learnt
// on first use.
//
//   nn::Sequential model{nn::Conv2D(32, 3, {.activation = nn::relu}), nn::MaxPool2D(2), nn::Flatten(),
//   nn::Dense(10)};
#pragma once

#include <tare/nn/module.h>
#include <tare/ops/conv.h>

#include <optional>

namespace tare::nn {

/// Runs its layers in turn. They are named by position: "0", "1" and so on.
class Sequential : public Module {
 public:
  Sequential() = default;
  Sequential(std::initializer_list<Layer> layers);

  Sequential& add(const Layer& layer);
  const std::vector<Layer>& layers() const { return *layers_; }
  Tensor forward(const Tensor& x) const override;

 private:
  std::shared_ptr<std::vector<Layer>> layers_ = std::make_shared<std::vector<Layer>>();
};

struct DenseOptions {
  Activation activation = linear;
  bool use_bias = true;
  Initializer kernel_initializer = glorot_uniform;
  Initializer bias_initializer = constant(0);
  DType dtype = float32;
};

/// [..., in] to [..., units], with "weight" of [units, in] and "bias" of [units].
class Dense : public Module {
 public:
  explicit Dense(std::int64_t units, const DenseOptions& options = {});
  Tensor forward(const Tensor& x) const override;

 private:
  std::int64_t units_;
  Activation activation_;
  Parameter weight_;
  std::optional<Parameter> bias_;
};

struct Conv2DOptions {
  Size2D strides = 1;
  Padding padding = Padding::valid;
  Size2D dilation_rate = 1;
  std::int64_t groups = 1;
  Activation activation = linear;
  bool use_bias = true;
  Initializer kernel_initializer = glorot_uniform;
  Initializer bias_initializer = constant(0);
  DType dtype = float32;
};

/// Over [batch, height, width, in], with "weight" of [filters, height, width, in / groups] and "bias" of
/// [filters].
class Conv2D : public Module {
 public:
  Conv2D(std::int64_t filters, Size2D kernel_size, const Conv2DOptions& options = {});
  Tensor forward(const Tensor& x) const override;

 private:
  std::int64_t filters_;
  Size2D kernel_size_;
  ConvOptions options_;
  Activation activation_;
  Parameter weight_;
  std::optional<Parameter> bias_;
};

class MaxPool2D : public Module {
 public:
  explicit MaxPool2D(Size2D pool_size = 2, const PoolOptions& options = {})
      : pool_size_(pool_size), options_(options) {}
  Tensor forward(const Tensor& x) const override;

 private:
  Size2D pool_size_;
  PoolOptions options_;
};

/// Merges every axis but the batch.
class Flatten : public Module {
 public:
  Tensor forward(const Tensor& x) const override;
};

struct PReLUOptions {
  Initializer alpha_initializer = constant(0);
  DType dtype = float32;
};

/// prelu() with a learnt slope for each channel. Unlike in Keras, all other axes share it.
class PReLU : public Module {
 public:
  explicit PReLU(const PReLUOptions& options = {});
  Tensor forward(const Tensor& x) const override;

 private:
  Parameter alpha_;
};

/// Acts only while Training is active.
class Dropout : public Module {
 public:
  explicit Dropout(double rate);
  Tensor forward(const Tensor& x) const override;

 private:
  double rate_;
};

}  // namespace tare::nn
