#include "autograd/rows.h"

#include "autograd/subview.h"
#include "tensor/impl.h"

namespace tare {
namespace {

Tensor end_to_end(const Tensor& a, const Tensor& b) {
  Shape shape = a.shape();
  shape[0] += b.shape()[0];
  Tensor both = empty(shape, like(a));
  subview("accumulate", both, {0, 0, a.shape()[0]}).copy_from(a);
  subview("accumulate", both, {0, a.shape()[0], b.shape()[0]}).copy_from(b);
  return both;
}

}  // namespace

Tensor gradient_rows(const Tensor& gradient) { return TensorImpl::of(gradient).rows; }

Tensor sparse_gradient(const Tensor& values, const Tensor& rows) {
  Tensor gradient = values.contiguous().detach();
  TensorImpl::of(gradient).rows = rows.contiguous();
  return gradient;
}

Tensor add_sparse(const Tensor& a, const Tensor& b) {
  if (!gradient_rows(b).defined()) return add_sparse(b, a);
  if (!gradient_rows(a).defined()) return dispatch(AddRows(), {a, gradient_rows(b), b})[0];
  return sparse_gradient(end_to_end(a, b), end_to_end(gradient_rows(a), gradient_rows(b)));
}

}  // namespace tare
