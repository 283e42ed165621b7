#include "tensor/lengths.h"

#include "tensor/impl.h"

namespace tare {

Tensor Tensor::lengths() const { return TensorImpl::of(*this).lengths; }

Tensor attach_lengths(Tensor y, const Tensor& lengths) {
  TensorImpl::of(y).lengths = lengths;
  return y;
}

Tensor inherit_lengths(Tensor y, const Tensor& x) {
  const Tensor& lengths = TensorImpl::of(x).lengths;
  if (!lengths.defined() || y.lengths().defined()) return y;
  const bool aligned = y.rank() >= 2 && y.shape()[0] == x.shape()[0] && y.shape()[1] == x.shape()[1];
  return aligned ? attach_lengths(y, lengths) : y;
}

}  // namespace tare
