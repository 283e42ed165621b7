#include <tare/core/autograd.h>
#include <tare/nn/predict.h>
#include <tare/ops/assemble.h>
#include <tare/ops/view.h>

#include "inference/batches.h"
#include "model/state.h"
#include "runtime/fail.h"
#include "sequence/padding.h"
#include "tensor/impl.h"

namespace tare::nn {
namespace {

constexpr std::int64_t default_batch_size = 32;

/// One output for all samples, filled as the batches come.
class Output {
 public:
  Output(const Tensor& first, std::int64_t samples)
      : values_(zeros(join({samples}, first.shape().slice(1, first.rank())), like(first))),
        lengths_(first.lengths().defined() ? zeros({samples}, {int64, Device::cpu()}) : Tensor()),
        squashed_by_(TensorImpl::of(first).squashed_by) {}

  void put(const Tensor& part, const Slice& rows) {
    if (lengths_.defined()) {
      std::vector<Margin> margins(values_.rank());
      margins[1].after = part.shape()[1] - values_.shape()[1];
      if (margins[1].after > 0) values_ = pad(values_, margins);
      slice(lengths_, 0, rows).copy_from(lengths_or_full(part));
    }
    const Tensor place =
        slice(lengths_.defined() ? slice(values_, 1, {.stop = part.shape()[1]}) : values_, 0, rows);
    if (place.shape() != part.shape()) {
      fail<ShapeError>("predict: the model gave {} for one batch, where the others lead to expect {}",
                       part.shape(), place.shape());
    }
    place.copy_from(fill_padding(part));
  }

  Tensor all() const {
    const Tensor view = values_.detach();
    TensorImpl::of(view).squashed_by = squashed_by_;
    return attach_lengths(view, lengths_);
  }

 private:
  Tensor values_, lengths_;
  std::string_view squashed_by_;
};

}  // namespace

data::Dataset in_batches(std::string_view call, const data::Dataset& data,
                         std::optional<std::int64_t> batch_size) {
  if (data.samples() == 0) fail<ValueError>("{}: the data has no samples", call);
  if (!data.is_batched()) return data.batch(batch_size.value_or(default_batch_size));
  if (batch_size) fail<ValueError>("{}: got a batch_size for a data set that is batched already", call);
  return data;
}

Fields outputs_for(const data::Dataset& batches, const std::function<Fields(const Fields& inputs)>& run) {
  const NoGrad no_grad;
  const OwnerScope owner(memory::Kind::data);
  std::map<std::string, Output> outputs;
  Fields joined;
  std::int64_t done = 0;
  for (const data::Batch& batch : batches) {
    const std::int64_t samples = batch.inputs.samples();
    for (const auto& [name, part] : run(batch.inputs)) {
      if (part.rank() == 0 || part.shape()[0] != samples) {
        fail<ShapeError>("predict: the model gave {} for a batch of {}, expected one entry for each sample",
                         part.shape(), samples);
      }
      Output& output = outputs.try_emplace(name, part, batches.samples()).first->second;
      output.put(part, {done, done + samples});
      joined.set(name, output.all());
    }
    done += samples;
  }
  return joined;
}

Fields predict(const Module& model, const data::Dataset& data, const PredictOptions& options) {
  const Training training(false);
  const Device device = device_of(model);
  return outputs_for(in_batches("predict", data, options.batch_size), [&](const Fields& inputs) {
    const auto moved = [&] {
      const OwnerScope owner(memory::Kind::input);
      return inputs.to(device);
    };
    return model(moved()).to(Device::cpu());
  });
}

Fields predict(const Module& model, const Fields& inputs, const PredictOptions& options) {
  return predict(model, data::from_tensors(inputs), options);
}

Tensor predict(const Module& model, const Tensor& inputs, const PredictOptions& options) {
  return predict(model, Fields(inputs), options);
}

}  // namespace tare::nn
