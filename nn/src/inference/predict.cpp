#include <tare/core/autograd.h>
#include <tare/nn/predict.h>
#include <tare/ops/assemble.h>
#include <tare/ops/view.h>

#include "inference/batches.h"
#include "model/state.h"
#include "pipeline/stage.h"
#include "runtime/fail.h"
#include "sequence/padding.h"
#include "tensor/impl.h"

namespace tare::nn {
namespace {

constexpr std::int64_t default_batch_size = 32;

/// One output for all samples, filled as the batches come. It grows if there are more than expected.
class Output {
 public:
  Output(const Tensor& first, std::int64_t samples)
      : values_(zeros(join({samples}, first.shape().slice(1, first.rank())), like(first))),
        lengths_(first.lengths().defined() ? zeros({samples}, {int64, Device::cpu()}) : Tensor()),
        squashed_by_(TensorImpl::of(first).squashed_by) {}

  void put(const Tensor& part, std::int64_t first) {
    const Slice rows{first, filled_ = first + part.shape()[0]};
    if (filled_ > values_.shape()[0]) {
      values_ = with_more_rows(values_, filled_);
      if (lengths_.defined()) lengths_ = with_more_rows(lengths_, filled_);
    }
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
    const Tensor view = slice(values_, 0, {.stop = filled_});
    TensorImpl::of(view).squashed_by = squashed_by_;
    return attach_lengths(view, lengths_.defined() ? slice(lengths_, 0, {.stop = filled_}) : Tensor());
  }

 private:
  static Tensor with_more_rows(const Tensor& x, std::int64_t more) {
    std::vector<Margin> margins(x.rank());
    margins[0].after = more;
    return pad(x, margins);
  }

  Tensor values_, lengths_;
  std::int64_t filled_ = 0;
  std::string_view squashed_by_;
};

}  // namespace

data::Dataset in_batches(std::string_view call, const data::Dataset& data,
                         std::optional<std::int64_t> batch_size) {
  if (data.has_size() && data.size() == 0) fail<ValueError>("{}: the data has no samples", call);
  if (!data.is_batched()) return data.batch(batch_size.value_or(default_batch_size));
  if (batch_size) fail<ValueError>("{}: got a batch_size for a data set that is batched already", call);
  return data;
}

Fields outputs_for(const data::Dataset& batches, const std::function<Predicted(const Fields& inputs)>& run) {
  const NoGrad no_grad;
  const OwnerScope owner(memory::Kind::data);
  std::map<std::string, Output> outputs;
  Fields joined;
  const data::Extent& extent = data::Stage::of(batches).extent;
  if (extent.is_endless) fail<ValueError>("predict: the data set is endless; take() some of it");
  std::int64_t done = 0;
  for (const data::Batch& batch : data::in_order(batches)) {
    const auto [samples, parts] = run(batch.inputs);
    for (const auto& [name, part] : parts) {
      if (part.rank() == 0 || part.shape()[0] != samples) {
        fail<ShapeError>("predict: the model gave {} for a batch of {}, expected one entry for each sample",
                         part.shape(), samples);
      }
      Output& output = outputs.try_emplace(name, part, extent.samples.value_or(samples)).first->second;
      output.put(part, done);
      joined.set(name, output.all());
    }
    done += samples;
  }
  if (done == 0) fail<ValueError>("predict: the data has no samples");
  return joined;
}

Fields outputs_of(const Module& model, Device device, const Fields& inputs) {
  const Training training(false);
  const auto moved = [&] {
    const OwnerScope owner(memory::Kind::input);
    return inputs.to(device);
  };
  return model(moved()).to(Device::cpu());
}

Fields predict(const Module& model, const data::Dataset& data, const PredictOptions& options) {
  const Device device = device_of(model);
  return outputs_for(
      data::feeding(in_batches("predict", data, options.batch_size), {device}),
      [&](const Fields& inputs) { return Predicted{inputs.samples(), outputs_of(model, device, inputs)}; });
}

Fields predict(const Module& model, const Fields& inputs, const PredictOptions& options) {
  return predict(model, data::from_tensors(inputs), options);
}

Tensor predict(const Module& model, const Tensor& inputs, const PredictOptions& options) {
  return predict(model, Fields(inputs), options);
}

}  // namespace tare::nn
