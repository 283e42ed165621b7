#include "model/pending.h"

#include "commit/op.h"
#include "replica/micro_batches.h"
#include "runtime/fail.h"

namespace tare::nn {
namespace {
thread_local PendingWrites* innermost = nullptr;
}

PendingWrites::PendingWrites() : here_(innermost, this) {}

void PendingWrites::add(const Tensor& target, const Tensor& value) {
  std::erase_if(writes_, [&](const Write& write) { return write.target.is(target); });
  writes_.push_back({target, value});
}

void PendingWrites::commit() {
  for (const auto& [target, value] : std::exchange(writes_, {})) dispatch(Commit(), {value}, {target});
}

void Parameter::update(const std::function<Tensor(const Tensor& value)>& next) const {
  if (innermost == nullptr) {
    PendingWrites alone;
    update(next);
    return alone.commit();
  }
  MicroBatches::refuse_statistics("the update of a buffer");
  const NoGrad no_grad;
  const Tensor target = value();
  const auto& writes = innermost->writes_;
  const auto earlier =
      std::ranges::find_if(writes, [&](const auto& write) { return write.target.is(target); });
  const Tensor given = next(earlier != writes.end() ? earlier->value : target);
  if (given.shape() != target.shape() || given.dtype() != target.dtype()) {
    fail<ShapeError>("update: got {} {}, expected {} {}", given.dtype(), given.shape(), target.dtype(),
                     target.shape());
  }
  innermost->add(target, given.to(target.device()).contiguous());
}

}  // namespace tare::nn
