// Predicts the shapes of a data set's batches, for memory planning.
#include <tare/core/autograd.h>

#include "base/fail.h"
#include "base/owner.h"
#include "pipeline/stage.h"
#include "tensor/axes.h"
#include "tensor/impl.h"

namespace tare::data {
namespace {

Tensor resized(const Tensor& x, std::int64_t samples) {
  if (x.rank() == 0) fail<ShapeError>("got a scalar in a batch, expected samples along a first axis");
  const Tensor shaped = empty(join({samples}, x.shape().slice(1, x.rank())), like(x));
  return x.lengths().defined() ? attach_lengths(shaped, resized(x.lengths(), samples)) : shaped;
}

}  // namespace

Batch shaped_like(const Batch& batch, std::int64_t samples) {
  const ShapesOnly shapes_only;
  const OwnerScope owner(nullptr, memory::Kind::data);
  return map(batch, [&](const Tensor& x) { return resized(x, samples); });
}

std::vector<Batch> batch_shapes(const Dataset& batches) {
  const NoGrad no_grad;
  const OwnerScope owner(memory::Kind::data);
  const Stage& stage = Stage::of(batches);
  const Context context{.threads = Context::Threads::none};
  const std::optional<Element> first = stage.open(context)();
  if (!first) fail<ValueError>("the data has no samples");
  const std::int64_t found = first->batch.inputs.samples();
  // The short batch of a shuffled epoch may come first.
  const std::int64_t size = stage.extent.batch_size, samples = stage.extent.samples.value_or(size);
  const bool is_regular = found == size || found == samples % size;
  std::vector<Batch> shapes{shaped_like(first->batch, is_regular ? std::min(size, samples) : found)};
  if (is_regular && samples > size && samples % size != 0)
    shapes.push_back(shaped_like(first->batch, samples % size));
  return shapes;
}

}  // namespace tare::data
