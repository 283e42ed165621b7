#include "model/pending.h"

#include "commit/op.h"
#include "runtime/fail.h"

namespace tare::nn {
namespace {
thread_local PendingWrites* innermost = nullptr;
}

PendingWrites::PendingWrites() : here_(innermost, this) {}

void PendingWrites::commit() {
  for (const auto& [target, value] : std::exchange(writes_, {})) dispatch(Commit(), {value}, {target});
}

void Parameter::update(const std::function<Tensor(const Tensor& value)>& next) const {
  if (innermost == nullptr) {
    PendingWrites alone;
    update(next);
    return alone.commit();
  }
  const NoGrad no_grad;
  const Tensor target = value();
  auto& writes = innermost->writes_;
  const auto earlier =
      std::ranges::find_if(writes, [&](const auto& write) { return write.target.is(target); });
  const Tensor given = next(earlier != writes.end() ? earlier->value : target);
  if (given.shape() != target.shape() || given.dtype() != target.dtype()) {
    fail<ShapeError>("update: got {} {}, expected {} {}", given.dtype(), given.shape(), target.dtype(),
                     target.shape());
  }
  std::erase_if(writes, [&](const auto& write) { return write.target.is(target); });
  writes.push_back({target, given.to(target.device()).contiguous()});
}

}  // namespace tare::nn
