#include <tare/ops/index.h>

#include "memory/owner.h"
#include "pipeline/stage.h"
#include "runtime/fail.h"

namespace tare::data {
namespace {

class TensorSource final : public Stage {
 public:
  TensorSource(Batch all, std::function<Batch(Batch)> finish)
      : Stage({all.inputs.shape()[0], all.inputs.shape()[0]}),
        all_(std::move(all)),
        finish_(std::move(finish)) {}

  Reader open() override {
    return [all = all_, finish = finish_](const std::vector<std::int64_t>& positions) {
      const Tensor rows = Tensor::from(positions);
      const auto read = [&](const Tensor& x) { return x.defined() ? take(x, rows.to(x.device())) : x; };
      return finish({read(all.inputs), read(all.targets), read(all.weights)});
    };
  }

 private:
  Batch all_;
  std::function<Batch(Batch)> finish_;
};

}  // namespace

Dataset tensor_source(const Batch& all, std::function<Batch(Batch)> finish) {
  const Shape& inputs = all.inputs.shape();
  if (inputs.rank() == 0)
    fail<ShapeError>("from_tensors: got inputs of {}, expected samples along a first axis", inputs);
  const OwnerScope owner(memory::Kind::data);
  const auto checked = [&](std::string_view role, const Tensor& x) {
    if (!x.defined()) return x;
    if (x.rank() == 0 || x.shape()[0] != inputs[0]) {
      fail<ShapeError>("from_tensors: got {} of {} for inputs of {}, expected {} samples in each", role,
                       x.shape(), inputs, inputs[0]);
    }
    return x.detach().contiguous();
  };
  Batch source{checked("inputs", all.inputs), checked("targets", all.targets),
               checked("weights", all.weights)};
  return Dataset(std::make_shared<TensorSource>(std::move(source), std::move(finish)));
}

Dataset from_tensors(const Tensor& inputs, const Tensor& targets, const Tensor& weights) {
  return tensor_source({inputs, targets, weights}, std::identity());
}

}  // namespace tare::data
