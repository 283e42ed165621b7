#include "model/pending.h"

#include "commit/op.h"
#include "model/omissions.h"
#include "model/state.h"
#include "replica/micro_batches.h"
#include "runtime/fail.h"
#include "tensor/impl.h"

namespace tare::nn {
namespace {
thread_local PendingWrites* innermost = nullptr;
}

PendingWrites::PendingWrites() : here_(innermost, this) {}

void PendingWrites::add(const Tensor& target, const Tensor& value) {
  const auto [place, is_new] = place_of_.try_emplace(TensorImpl::identity(target), writes_.size());
  (is_new ? writes_.emplace_back() : writes_[place->second]) = {target, value};
}

void PendingWrites::commit() {
  place_of_.clear();
  for (const auto& [target, value] : std::exchange(writes_, {})) dispatch(Commit(), {value}, {target});
}

void Parameter::update(const std::function<Tensor(const Tensor& value)>& next) const {
  if (innermost == nullptr) {
    PendingWrites alone;
    update(next);
    alone.check();
    return alone.commit();
  }
  MicroBatches::refuse_statistics("the update of a buffer");
  require_registered(*state_);
  note_write(*state_, true);
  const NoGrad no_grad;
  const Tensor target = value();
  const auto earlier = innermost->place_of_.find(TensorImpl::identity(target));
  const Tensor given =
      next(earlier != innermost->place_of_.end() ? innermost->writes_[earlier->second].value : target);
  if (given.shape() != target.shape() || given.dtype() != target.dtype()) {
    fail<ShapeError>("update: got {} {}, expected {} {}", given.dtype(), given.shape(), target.dtype(),
                     target.shape());
  }
  const Tensor value = given.to(target.device()).contiguous();
  innermost->add(target, value);
  if (state_->must_be_finite && checks_finite()) {
    const Label layer = current_owner().layer;
    innermost->statistics_.add(
        text("the new '{}' of {}", state_->name, layer != nullptr ? *layer : "a layer"), value);
  }
}

}  // namespace tare::nn
