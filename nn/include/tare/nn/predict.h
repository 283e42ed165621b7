// Inference without a Trainer.
//
//   Tensor scores = nn::predict(model, images);
#pragma once

#include <tare/data/dataset.h>
#include <tare/nn/module.h>

namespace tare::nn {

/// Options for predict(), features() and Trainer::predict().
struct PredictOptions {
  /// The batch size for tensors, and for a data set that is not batched yet. The default is 32.
  std::optional<std::int64_t> batch_size = {};
};

/// Returns the model's outputs for all samples, in order and on the host. Outputs of varying length are
/// padded to the longest.
///
/// The model runs eagerly on the device of its weights, one batch at a time, without gradients and outside
/// training mode. Nothing stays allocated afterwards except the result.
///
/// Any number of threads may call predict() on the same model at once. They share the weights, and each needs
/// memory for one batch and for its results. Do not train the model or load weights into it while they run.
TARE_API Tensor predict(const Module& model, const Tensor& inputs, const PredictOptions& options = {});
/// Returns the outputs of a model with named inputs or outputs, for all samples, in order and on the host.
TARE_API Fields predict(const Module& model, const Fields& inputs, const PredictOptions& options = {});
/// Returns the model's outputs for the inputs of a data set, in order and on the host.
TARE_API Fields predict(const Module& model, const data::Dataset& data, const PredictOptions& options = {});

/// Returns a streamed data set of the samples of `data`, with each sample's inputs replaced by the model's
/// outputs. The model runs as in predict(), while the data set is read.
///
/// Use it to train a head on a frozen backbone. If you cache() the result, the backbone runs only once
/// instead of in every epoch.
TARE_API data::Dataset features(const Layer& model, const data::Dataset& data,
                                const PredictOptions& options = {});

}  // namespace tare::nn
