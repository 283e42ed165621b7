#include <tare/ops/index.h>

#include "memory/owner.h"
#include "pipeline/stage.h"
#include "runtime/fail.h"

namespace tare::data {
namespace {

class TensorSource final : public Stage {
 public:
  TensorSource(Batch all, std::function<Batch(Batch)> finish)
      : Stage({all.inputs.samples(), all.inputs.samples()}),
        all_(std::move(all)),
        finish_(std::move(finish)) {}

  Reader open() override {
    return [all = all_, finish = finish_](const std::vector<std::int64_t>& positions) {
      const Tensor rows = Tensor::from(positions);
      return finish(map(all, [&](const Tensor& x) { return take(x, rows.to(x.device())); }));
    };
  }

 private:
  Batch all_;
  std::function<Batch(Batch)> finish_;
};

}  // namespace

Dataset tensor_source(const Batch& all, std::function<Batch(Batch)> finish) {
  const std::int64_t samples = all.inputs.samples();
  for (const auto& [role, part] : {std::pair("targets", all.targets), {"weights", all.weights}}) {
    if (!part.empty() && part.samples() != samples) {
      fail<ShapeError>("from_tensors: got the {} {} for the inputs {}, expected {} samples in each", role,
                       part, all.inputs, samples);
    }
  }
  const OwnerScope owner(memory::Kind::data);
  return Dataset(std::make_shared<TensorSource>(
      map(all, [](const Tensor& x) { return x.detach().contiguous(); }), std::move(finish)));
}

Dataset from_tensors(const Fields& inputs, const Fields& targets, const Fields& weights) {
  return tensor_source({inputs, targets, weights}, std::identity());
}

}  // namespace tare::data
