#include "autograd/copy.h"

#include "autograd/node.h"
#include "base/environment.h"
#include "device/backend.h"
#include "dispatch/elementwise.h"
#include "tensor/axes.h"
#include "tensor/impl.h"
#include "tensor/tracer.h"

namespace tare {
namespace {

/// Copies within one device, broadcasting and converting as needed.
void copy_on_device(std::string_view op, const Tensor& source, const Tensor& target) {
  const DType from = source.dtype();
  const DType to = target.dtype();
  const DType compute = to == float64 || !is_floating(from) ? to : from;
  dispatch(Elementwise(op, "Identity", compute, target.shape(), to), {source}, {target});
}

Tensor converted(std::string_view op, const Tensor& x, DType dtype) {
  Tensor copy = empty(x.shape(), {dtype, x.device()});
  copy_on_device(op, x, copy);
  TensorImpl::of(copy).squashed_by = TensorImpl::of(x).squashed_by;
  if (is_floating(dtype)) {
    note_gradient(op, x, copy, [from = x.dtype()](const Tensor& g) { return g.to(from); });
  }
  return map_axes(op, x, std::move(copy), AxisMap::kept(x.rank()));
}

/// Copies between the host and a GPU. `target` must be contiguous, with the shape and type of `source`.
void transfer(const Tensor& source, const Tensor& target) {
  const bool up = source.device().is_cpu();
  dispatch(Transfer(up ? Transfer::Direction::upload : Transfer::Direction::download), {source}, {target});
  if (!up && current_mode() == Mode::eager) backend(source.device()).synchronize();
}

void copy_anywhere(const Tensor& source, const Tensor& target) {
  const bool is_transfer = source.device().is_cpu() != target.device().is_cpu();
  if (is_transfer && source.shape() == target.shape() && target.is_contiguous()) {
    transfer(source, target);
  } else {
    copy_on_device("copy_from", safe_to_read(source.to(target.device()), target), target);
  }
}

}  // namespace

Tensor Tensor::to(DType dtype) const {
  return dtype == this->dtype() ? *this : converted("to", *this, dtype);
}
Tensor Tensor::contiguous() const {
  return is_contiguous() ? *this : converted("contiguous", *this, dtype());
}
Tensor Tensor::clone() const { return converted("clone", *this, dtype()); }

Tensor Tensor::to(Device device) const {
  const Device from = this->device();
  device = local_device(device);
  if (device == from) return *this;
  if (!from.is_cpu() && !device.is_cpu()) return to(Device::cpu()).to(device);
  Tensor copy = empty(shape(), {dtype(), device});
  transfer(detach(), copy);
  TensorImpl::of(copy).squashed_by = TensorImpl::of(*this).squashed_by;
  note_gradient("to", *this, copy, [from](const Tensor& g) { return g.to(from); });
  return map_axes("to", *this, std::move(copy), AxisMap::kept(rank()));
}

const Tensor& Tensor::copy_from(const Tensor& source) const {
  if (source.dtype() != dtype()) {
    fail<TypeError>("copy_from: got {} for a {} tensor; convert it with to({})", source.dtype(), dtype(),
                    dtype());
  }
  const bool tracked = needs_grad(source);
  if (tracked && source.shape() != shape()) {
    fail<ShapeError>(
        "copy_from: a source that requires a gradient must have the shape {}, got {}; use broadcast_to",
        shape(), source.shape());
  }
  require_writable("copy_from", *this, tracked);
  if (is(source)) return *this;
  copy_anywhere(source.detach(), *this);
  // Overwriting also discards the old value's graph.
  if (needs_grad(*this)) TensorImpl::of(*this).node = nullptr;
  note_gradient("copy_from", source, *this, [from = source.device()](const Tensor& g) { return g.to(from); });
  return *this;
}

const Tensor& Tensor::fill(Scalar value) const {
  require_representable("fill", value, dtype());
  require_writable("fill", *this, false);
  Elementwise op("fill", "Identity", dtype(), shape(), dtype());
  op.constants[0] = dtype() == boolean ? Scalar(value.as<bool>()) : value;
  dispatch(op, {}, {*this});
  if (needs_grad(*this)) TensorImpl::of(*this).node = nullptr;
  return *this;
}

void require_writable(std::string_view op, const Tensor& target, bool tracked) {
  const TensorImpl& impl = TensorImpl::of(target);
  for (int axis = 0; axis < target.rank(); ++axis) {
    if (impl.spec.strides[axis] == 0 && impl.spec.shape[axis] > 1) {
      fail<ValueError>("{}: cannot write to a broadcast view, whose elements share memory; clone() it first",
                       op);
    }
  }
  if (!tracked && !needs_grad(target)) return;
  if (impl.is_variable) {
    fail<GradientError>(
        "{}: cannot change a parameter or other leaf tensor that requires a gradient in place, except under "
        "NoGrad",
        op);
  }
  if (impl.storage->tensors > 1) {
    fail<GradientError>(
        "{}: cannot differentiate a write in place to memory that other views share; compute a new tensor "
        "instead, with concat, stack, scatter or where",
        op);
  }
}

Tensor safe_to_read(const Tensor& source, const Tensor& target) {
  const TensorImpl& a = TensorImpl::of(source);
  const TensorImpl& b = TensorImpl::of(target);
  const bool same_elements =
      a.spec.offset == b.spec.offset && a.spec.shape == b.spec.shape && a.spec.strides == b.spec.strides;
  return a.storage != b.storage || same_elements ? source : source.clone();
}

}  // namespace tare
