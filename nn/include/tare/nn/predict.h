// Inference without a Trainer.
//
//   Tensor scores = nn::predict(model, images);
#pragma once

#include <tare/data/dataset.h>
#include <tare/nn/module.h>

namespace tare::nn {

struct PredictOptions {
  std::optional<std::int64_t> batch_size = {};  ///< For tensors and data sets not yet batched; 32 if absent.
};

/// The outputs for all samples, in order, on the host; padded outputs are padded to the longest. It runs
/// eagerly on the device of the weights, a batch at a time, under NoGrad and outside Training, and keeps
/// nothing. Any number of threads may call it on one model at once.
TARE_API Tensor predict(const Module& model, const Tensor& inputs, const PredictOptions& options = {});
TARE_API Fields predict(const Module& model, const Fields& inputs, const PredictOptions& options = {});
TARE_API Fields predict(const Module& model, const data::Dataset& data, const PredictOptions& options = {});

/// A stream of the same samples, with what the model makes of their inputs in place of those. It runs as
/// predict() does. Cached, it spares a frozen part of a model all epochs but one.
TARE_API data::Dataset features(const Layer& model, const data::Dataset& data,
                                const PredictOptions& options = {});

}  // namespace tare::nn
