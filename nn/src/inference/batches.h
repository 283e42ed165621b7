// What predict() and Trainer share.
#pragma once

#include <tare/data/dataset.h>
#include <tare/nn/module.h>

namespace tare::nn {

/// `data` as it is if it is batched, or else in batches of `batch_size` or 32. `call` is for errors.
data::Dataset in_batches(std::string_view call, const data::Dataset& data,
                         std::optional<std::int64_t> batch_size);

/// On the host, for one batch.
Fields outputs_of(const Module& model, Device device, const Fields& inputs);

struct Predicted {
  std::int64_t samples;
  Fields outputs;  ///< On the host.
};

/// Joins what `run` gives for the inputs of each batch.
Fields outputs_for(const data::Dataset& batches, const std::function<Predicted(const Fields& inputs)>& run);

}  // namespace tare::nn
