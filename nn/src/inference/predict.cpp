#include <tare/core/autograd.h>
#include <tare/nn/predict.h>
#include <tare/ops/assemble.h>
#include <tare/ops/view.h>

#include "base/fail.h"
#include "inference/batches.h"
#include "model/state.h"
#include "pipeline/stage.h"
#include "sequence/padding.h"
#include "tensor/impl.h"

namespace tare::nn {
namespace {

constexpr std::int64_t default_batch_size = 32;

/// Collects one output over all samples. If the number of samples or the longest length is not known in
/// advance, the batches are kept until finish().
class Output {
 public:
  Output(const Tensor& first, std::optional<std::int64_t> samples)
      : shape_(first.shape()),
        options_(like(first)),
        has_lengths_(first.lengths().defined()),
        squashed_by_(TensorImpl::of(first).squashed_by) {
    shape_[0] = 0;
    if (samples && !has_lengths_) values_ = empty(join({*samples}, shape_.slice(1, shape_.rank())), options_);
  }

  void add(const Tensor& part) {
    Shape expected = shape_;
    expected[0] = part.shape()[0];
    if (has_lengths_ && part.rank() > 1) expected[1] = part.shape()[1];
    if (part.shape() != expected) {
      fail<ShapeError>(
          "predict: the model returned the shape {} for one batch, but the earlier batches imply {}; outputs "
          "must have the same shape for every sample",
          part.shape(), expected);
    }
    const std::int64_t first = std::exchange(shape_[0], shape_[0] + expected[0]);
    if (has_lengths_) shape_[1] = std::max(shape_[1], expected[1]);
    if (values_.defined() && shape_[0] > values_.shape()[0])  // A map() has changed the number of samples.
      waiting_.push_back(slice(std::exchange(values_, {}), 0, {.stop = first}));
    if (values_.defined()) {
      slice(values_, 0, {first, shape_[0]}).copy_from(part);
    } else {
      waiting_.push_back(fill_padding(part).clone());
    }
  }

  Tensor finish() {
    if (!values_.defined()) values_ = empty(shape_, options_);
    const Tensor lengths = has_lengths_ ? empty({shape_[0]}, {int64, Device::cpu()}) : Tensor();
    for (std::int64_t first = 0; Tensor & waiting : waiting_) {
      const Tensor part = std::exchange(waiting, {});
      const Slice rows{first, first += part.shape()[0]};
      Tensor place = slice(values_, 0, rows);
      if (has_lengths_) {
        slice(lengths, 0, rows).copy_from(lengths_or_full(part));
        slice(place, 1, {.start = part.shape()[1]}).fill(0);
        place = slice(place, 1, {.stop = part.shape()[1]});
      }
      place.copy_from(part);
    }
    const Tensor all = slice(values_, 0, {.stop = shape_[0]});
    TensorImpl::of(all).squashed_by = squashed_by_;
    return attach_lengths(all, lengths);
  }

 private:
  Shape shape_;  // The shape of all parts so far, concatenated.
  TensorOptions options_;
  bool has_lengths_;
  std::string_view squashed_by_;
  Tensor values_;
  Tensors waiting_;
};

}  // namespace

data::Dataset in_batches(std::string_view call, const data::Dataset& data,
                         std::optional<std::int64_t> batch_size) {
  if (data.has_size() && data.size() == 0) fail<ValueError>("{}: the data has no samples", call);
  if (!data.is_batched()) return data.batch(batch_size.value_or(default_batch_size));
  if (batch_size)
    fail<ValueError>(
        "{}: got a batch_size for a data set that is batched already; leave out either batch_size or the "
        "call to batch()",
        call);
  return data;
}

Fields outputs_for(const data::Dataset& batches, const std::function<Predicted(const Fields& inputs)>& run) {
  const NoGrad no_grad;
  const OwnerScope owner(memory::Kind::data);
  std::map<std::string, Output> outputs;
  std::vector<std::string> names;
  const data::Extent& extent = data::Stage::of(batches).extent;
  if (extent.is_endless) fail<ValueError>("predict: the data set is endless; limit it with take()");
  std::int64_t done = 0;
  for (const data::Batch& batch : data::in_order(batches)) {
    const auto [samples, parts] = run(batch.inputs);
    for (const auto& [name, part] : parts) {
      if (part.rank() == 0 || part.shape()[0] != samples) {
        fail<ShapeError>(
            "predict: the model returned the shape {} for a batch of {}, expected one entry for each sample",
            part.shape(), samples);
      }
      const auto [output, is_new] = outputs.try_emplace(name, part, extent.samples);
      if (is_new) names.push_back(name);
      output->second.add(part);
    }
    done += samples;
  }
  if (done == 0) fail<ValueError>("predict: the data has no samples");
  Fields joined;
  for (const std::string& name : names) joined.set(name, outputs.at(name).finish());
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
