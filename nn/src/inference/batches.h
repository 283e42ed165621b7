// Batching and prediction code that predict() and Trainer share.
#pragma once

#include <tare/data/dataset.h>
#include <tare/nn/module.h>

namespace tare::nn {

/// Returns `data` unchanged if it is batched, and otherwise in batches of `batch_size` (32 by default).
/// `call` is for error messages.
data::Dataset in_batches(std::string_view call, const data::Dataset& data,
                         std::optional<std::int64_t> batch_size);

/// Runs the model on one batch in inference mode, and returns the outputs on the host.
Fields outputs_of(const Module& model, Device device, const Fields& inputs);

struct Predicted {
  std::int64_t samples;
  Fields outputs;  ///< On the host.
};

/// Calls `run` on the inputs of each batch, and concatenates the outputs.
Fields outputs_for(const data::Dataset& batches, const std::function<Predicted(const Fields& inputs)>& run);

}  // namespace tare::nn
