// An aborted NCCL collective may leave garbage in its result. A GPU therefore gathers into a buffer, and
// copies it to the weights only on success. Gathering a few weights at a time keeps the buffer small.
#include "optimizers/weight_gathering.h"

#include "commit/op.h"
#include "replica/collectives.h"
#include "tensor/impl.h"

namespace tare::nn {
namespace {
constexpr std::size_t most_gathered_bytes = 32 << 20;
}

WeightGathering::WeightGathering(const Tensors& weights) {
  std::size_t bytes = 0, largest = 0;
  for (const Tensor& each : weights) {
    const std::size_t own = round_up(spec_of(each).bytes());
    if (groups_.empty() || groups_.back()[0].dtype() != each.dtype() || bytes + own > most_gathered_bytes) {
      groups_.emplace_back();
      bytes = 0;
    }
    groups_.back().push_back(each);
    largest = std::max(largest, bytes += own);
  }
  if (weights.empty() || weights[0].device().is_cpu()) return;
  const OwnerScope owner(nullptr, memory::Kind::workspace);
  buffer_ = empty({static_cast<std::int64_t>(largest)}, {uint8, weights[0].device()});
}

void WeightGathering::run() const {
  for (const Tensors& group : groups_) {
    if (!buffer_.defined()) {
      gather_parts(group, group);
      continue;
    }
    Tensors results;
    std::size_t bytes = 0;
    for (const Tensor& each : group) {
      TensorSpec place = TensorSpec::dense(each.shape(), each.dtype());
      place.offset = static_cast<std::int64_t>(std::exchange(bytes, bytes + round_up(place.bytes())) /
                                               size_of(place.dtype));
      results.push_back(alias(buffer_, place));
    }
    gather_parts(group, results);
    for (std::size_t i = 0; i < group.size(); ++i) dispatch(Commit(), {results[i]}, {group[i]});
  }
}

}  // namespace tare::nn
