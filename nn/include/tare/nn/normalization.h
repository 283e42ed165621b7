// Normalisation layers. The channels are always the last axis. Variances are computed after subtracting the
// mean, so they stay accurate for inputs with a large mean.
//
//   nn::Sequential model{nn::Normalization().adapt(table), nn::Dense(64), nn::BatchNorm(), nn::relu};
#pragma once

#include <tare/nn/module.h>

namespace tare::nn {

/// Options for BatchNorm.
struct BatchNormOptions {
  /// The weight of the old value in each update of the moving statistics. PyTorch's momentum is 1 minus this.
  double momentum = 0.99;
  /// Added to the variance. The default is 1e-3, but PyTorch's is 1e-5, so you must set it explicitly to load
  /// PyTorch weights.
  std::optional<double> epsilon = {};
  bool center = true;  ///< Learns an offset for each channel, named "bias".
  bool scale = true;   ///< Learns a factor for each channel, named "weight".
  DType dtype = float32;
  /// Makes all replicas normalise with the statistics of the whole batch. If false, which is the default in
  /// Keras, each replica uses only its own samples, and results depend on the number of replicas. The moving
  /// statistics track the whole batch in both cases.
  bool synchronized = true;
};

/// Batch normalisation. Its parameters are "weight" and "bias", and its buffers are "running_mean" and
/// "running_var".
///
/// In training mode (see Training), it normalises with the statistics of the batch, ignoring any padding, and
/// updates the moving statistics. Outside training mode, or when frozen, it normalises with the moving
/// statistics.
///
/// As in PyTorch, the moving variance tracks the unbiased variance. A batch with only one value per channel
/// therefore does not update it.
class TARE_API BatchNorm : public Module {
 public:
  explicit BatchNorm(const BatchNormOptions& options = {});
  Tensor forward(const Tensor& x) const override;

 private:
  BatchNormOptions options_;
  std::optional<Parameter> weight_, bias_;
  Parameter mean_, variance_;
};

/// Options for LayerNorm, GroupNorm and InstanceNorm.
struct LayerNormOptions {
  /// Added to the variance. The default is 1e-3, but PyTorch's is 1e-5, so you must set it explicitly to load
  /// PyTorch weights.
  std::optional<double> epsilon = {};
  bool center = true;  ///< Learns an offset for each channel, named "bias".
  bool scale = true;   ///< Learns a factor for each channel, named "weight".
  DType dtype = float32;
};

/// Layer normalisation, which normalises over the last axis at each position. Its parameters are "weight" and
/// "bias".
class TARE_API LayerNorm : public Module {
 public:
  explicit LayerNorm(const LayerNormOptions& options = {});
  Tensor forward(const Tensor& x) const override;

 private:
  LayerNormOptions options_;
  std::optional<Parameter> weight_, bias_;
};

/// Group normalisation. It divides the channels into `groups` groups of adjacent channels, and normalises
/// each group of each sample over all positions, ignoring any padding. Unlike BatchNorm, it does not depend
/// on the training mode or the batch size. Its parameters are "weight" and "bias".
class TARE_API GroupNorm : public Module {
 public:
  explicit GroupNorm(std::int64_t groups = 32, const LayerNormOptions& options = {});

  Tensor forward(const Tensor& x) const override;

 protected:
  /// Creates a layer with one group per channel.
  explicit GroupNorm(const LayerNormOptions& options);

 private:
  std::optional<std::int64_t> groups_;
  LayerNormOptions options_;
  std::optional<Parameter> weight_, bias_;
};

/// Instance normalisation, which normalises each channel of each sample over all positions. By default it
/// learns a "weight" and a "bias", like PyTorch's layer with `affine=True`. To match PyTorch's default, set
/// `center` and `scale` to false.
struct TARE_API InstanceNorm : GroupNorm {
  explicit InstanceNorm(const LayerNormOptions& options = {}) : GroupNorm(options) {}
};

/// Options for RMSNorm.
struct RMSNormOptions {
  double epsilon = 1e-6;  ///< Added to the mean square.
  DType dtype = float32;
};

/// Divides the channels at each position by their root mean square, and multiplies them by a learnt "weight".
class TARE_API RMSNorm : public Module {
 public:
  explicit RMSNorm(const RMSNormOptions& options = {});
  Tensor forward(const Tensor& x) const override;

 private:
  double epsilon_;
  Parameter weight_;
};

/// Options for Normalization.
struct NormalizationOptions {
  DType dtype = float32;  ///< The type of the output.
};

/// A preprocessing layer that standardises inputs of any type with a fixed mean and variance for each
/// channel. A channel with zero variance is only shifted.
///
/// The statistics are saved with the model, as the float64 buffers "mean" and "variance". Call adapt() or
/// load weights first, or using the layer throws a ValueError.
class TARE_API Normalization : public Module {
 public:
  explicit Normalization(const NormalizationOptions& options = {});
  /// Computes the statistics from `samples`, of shape `[samples, ..., channels]`, and returns this layer. It
  /// processes the samples in chunks on their own device, so it needs little memory. Throws a ValueError if
  /// they contain NaN or infinity.
  Normalization adapt(const Tensor& samples) const;
  Tensor forward(const Tensor& x) const override;

 private:
  DType dtype_;
  Parameter mean_, variance_;
};

}  // namespace tare::nn
