// features(): a data set of a model's outputs.
#include <tare/nn/predict.h>

#include "base/fail.h"
#include "inference/batches.h"
#include "model/state.h"
#include "pipeline/stage.h"
#include "tensor/impl.h"

namespace tare::nn {
namespace {

/// Returns a checksum of the weights, so that a disk cache notices when they change.
std::string checksum_of(const Module& model) {
  const OwnerScope outside_the_cap(memory::Kind::data);
  std::uint64_t sum = 0xCBF29CE484222325;  // FNV-1a, by words.
  for (const auto& all : {model.parameters(), model.buffers()}) {
    for (const auto& [name, parameter] : all) {
      if (!parameter.is_built()) continue;
      const Tensor x = value_on_host(parameter);
      std::vector<std::uint64_t> words(spec_of(x).bytes() / sizeof(std::uint64_t) + 1);
      x.copy_to_memory(words.data(), spec_of(x).bytes());
      for (const std::uint64_t word : words) sum = (sum ^ word) * 0x100000001B3;
    }
  }
  // Stored caches hold this text, shift included, and are rebuilt if it differs.
  return text("weights with the checksum {:x}", sum >> 1U);
}

}  // namespace

data::Dataset features(const Layer& model, const data::Dataset& data, const PredictOptions& options) {
  const data::Dataset batches = in_batches("features", data, options.batch_size);
  data::Stage stage{"model", {batches}, data::Stage::of(batches).extent};
  stage.stream = [=](const data::Context& context, std::int64_t first) {
    const Device device = device_of(*model);
    const data::Dataset fed = data::feeding(batches, {device});
    return [model, device, fed, next = data::Stage::of(fed).open(context.unpinned(), first)] {
      std::optional<data::Element> batch = next();
      if (batch) {
        batch->batch.inputs = outputs_of(*model, device, batch->batch.inputs);
        batch->batch.targets = batch->batch.targets.map(&Tensor::clone);  // They may be pinned.
        batch->batch.weights = batch->batch.weights.map(&Tensor::clone);
      }
      return batch;
    };
  };
  stage.calls_user_code = true;
  stage.sign = [=](data::Provenance& provenance) {
    // Weights that were never used have no values yet.
    if (!std::ranges::all_of(model->parameters(), &Parameter::is_built, &NamedParameter::parameter)) {
      if (const auto first = data::Stage::of(batches).open({.threads = data::Context::Threads::none})())
        outputs_of(*model, device_of(*model), first->batch.inputs);
    }
    provenance.stages.push_back(checksum_of(*model));
  };
  return data::Stage::make(std::move(stage)).unbatch();
}

}  // namespace tare::nn
