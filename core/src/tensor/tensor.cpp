// The Tensor handle, and making tensors.
#include <tare/core/tensor.h>

#include "dispatch/mode.h"
#include "dispatch/write_log.h"
#include "program/recorder.h"
#include "runtime/fail.h"
#include "tensor/copy.h"
#include "tensor/impl.h"

namespace tare {
namespace {

/// Whether the first two axes of a view are still the batch and the time of its base.
bool shows_same_positions(const TensorSpec& base, const TensorSpec& view) {
  const auto is_kept = [&](int axis) {
    return view.shape[axis] == base.shape[axis] &&
           (view.shape[axis] <= 1 || view.strides[axis] == base.strides[axis] || base.shape.elements() == 0);
  };
  return view.shape.rank() >= 2 && is_kept(0) && is_kept(1);
}

}  // namespace

TensorImpl::TensorImpl(std::shared_ptr<Storage> storage, const TensorSpec& spec)
    : storage(std::move(storage)), spec(spec) {
  ++this->storage->tensors;
}

TensorImpl::~TensorImpl() { --storage->tensors; }

Tensor TensorImpl::make(std::shared_ptr<Storage> storage, const TensorSpec& spec) {
  Tensor x;
  x.impl_ = std::make_shared<TensorImpl>(std::move(storage), spec);
  return x;
}

TensorImpl& TensorImpl::of(const Tensor& x) {
  if (!x.defined()) {
    fail<ValueError>(
        "the tensor is undefined: it was never assigned, or is the grad() of one without a gradient");
  }
  return *x.impl_;
}

bool TensorImpl::is_sole_owner(const Tensor& x) {
  const TensorImpl& impl = of(x);
  return x.impl_.use_count() == 1 && impl.storage.use_count() == 1 && impl.spec.is_contiguous() &&
         impl.spec.bytes() == impl.storage->bytes();
}

std::byte* TensorImpl::data() const {
  if (!storage->has_memory()) {
    fail<ValueError>(
        "a {} {} tensor has no values, as it was made while only shapes were computed, "
        "or stored by a recorded call that failed; make it again",
        spec.dtype, spec.shape);
  }
  return spec.shape.elements() == 0 ? nullptr : storage->data() + spec.offset * size_of(spec.dtype);
}

Tensor alias(const Tensor& x, const TensorSpec& spec) {
  const TensorImpl& base = TensorImpl::of(x);
  if (Recorder* recorder = Recorder::active()) recorder->watch_handle(x);
  Tensor view = TensorImpl::make(base.storage, spec);
  TensorImpl::of(view).squashed_by = base.squashed_by;
  if (base.lengths.defined() && shows_same_positions(base.spec, spec))
    TensorImpl::of(view).lengths = base.lengths;
  return view;
}

Tensor allocate(const TensorSpec& spec, Device device) {
  auto storage = std::make_shared<Storage>(device, spec.bytes());
  if (current_mode() == Mode::eager) {
    storage->allocate();
    if (WriteLog* log = WriteLog::active()) log->made.insert(storage.get());
    if (poison_new_tensors()) fill_bytes(TensorImpl::make(storage, spec), 0xFF);
  }
  if (Recorder* recorder = Recorder::active()) recorder->note_storage(storage);
  return TensorImpl::make(std::move(storage), spec);
}

const Shape& Tensor::shape() const { return spec_of(*this).shape; }
const Strides& Tensor::strides() const { return spec_of(*this).strides; }
DType Tensor::dtype() const { return spec_of(*this).dtype; }
Device Tensor::device() const { return TensorImpl::of(*this).storage->device(); }
bool Tensor::is_contiguous() const { return spec_of(*this).is_contiguous(); }

Tensor empty(const Shape& shape, const TensorOptions& options) {
  const Device device = options.device ? *options.device : default_device();
  return allocate(TensorSpec::dense(shape, options.dtype), device).set_requires_grad(options.requires_grad);
}

Tensor full(const Shape& shape, Scalar value, const TensorOptions& options) {
  return empty(shape, {options.dtype, options.device}).fill(value).set_requires_grad(options.requires_grad);
}

Tensor zeros(const Shape& shape, const TensorOptions& options) { return full(shape, 0, options); }
Tensor ones(const Shape& shape, const TensorOptions& options) { return full(shape, 1, options); }
TensorOptions like(const Tensor& x) { return {x.dtype(), x.device()}; }

}  // namespace tare
