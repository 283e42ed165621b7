// The Tensor handle, and making tensors.
#include <tare/core/tensor.h>

#include "dispatch/mode.h"
#include "dispatch/write_log.h"
#include "program/recorder.h"
#include "replica/samples.h"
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
    : storage(std::move(storage)), spec(spec), maker(this_replica_id()) {
  ++this->storage->tensors;
}

TensorImpl::~TensorImpl() { --storage->tensors; }

Tensor TensorImpl::make(std::shared_ptr<Storage> storage, const TensorSpec& spec) {
  Tensor x;
  x.impl_ = std::make_shared<TensorImpl>(std::move(storage), spec);
  return x;
}

const std::shared_ptr<TensorImpl>& TensorImpl::pointer(const Tensor& x) {
  if (!x.defined()) {
    fail<ValueError>(
        "the tensor is undefined: it was never assigned, or is the grad() of one without a gradient");
  }
  ReplicaContext* replica = this_replica;
  if (replica == nullptr || x.impl_->maker == replica->id()) return x.impl_;
  const std::shared_ptr<TensorImpl>* copy = replica->group->mirrors.copy_of(x.impl_, replica->seat);
  return copy != nullptr ? *copy : x.impl_;
}

void TensorImpl::move_to(std::shared_ptr<Storage> copy) {
  --storage->tensors;
  storage = std::move(copy);
  ++storage->tensors;
}

bool TensorImpl::is_shared() const {
  return this_replica != nullptr && (views_shared || (maker != this_replica->id() && !storage->is_part()));
}

bool TensorImpl::is_sole_owner(const Tensor& x) {
  const TensorImpl& impl = of(x);
  return x.impl_.use_count() == 1 && impl.storage.use_count() == 1 && impl.spec.is_contiguous() &&
         impl.spec.bytes() == impl.storage->bytes();
}

std::byte* TensorImpl::data() const {
  if (!storage->has_memory()) {
    if (storage->is_released()) {
      const Label layer = storage->owner().layer;
      fail<ValueError>("the {} {} tensor{} was used after it was released", spec.dtype, spec.shape,
                       layer != nullptr ? " of " + *layer : "");
    }
    fail<ValueError>(
        "a {} {} tensor has no values, as it is a placeholder, was made while only shapes were computed, "
        "or was stored by a recorded call that failed; make it again",
        spec.dtype, spec.shape);
  }
  return spec.shape.elements() == 0 ? nullptr : storage->data() + spec.offset * size_of(spec.dtype);
}

Tensor alias(const Tensor& x, const TensorSpec& spec) {
  const TensorImpl& base = TensorImpl::of(x);
  if (Recorder* recorder = Recorder::active()) recorder->watch_handle(x);
  Tensor view = TensorImpl::make(base.storage, spec);
  TensorImpl::of(view).squashed_by = base.squashed_by;
  if (base.logits != nullptr && spec.is_contiguous() && spec.bytes() == base.storage->bytes())
    TensorImpl::of(view).logits = base.logits;
  if (is_split()) {
    TensorImpl::of(view).views_shared = base.is_shared();
    if (spec.shape.rank() == base.spec.shape.rank()) TensorImpl::of(view).samples = base.samples;
  }
  if (base.lengths.defined() && shows_same_positions(base.spec, spec))
    TensorImpl::of(view).lengths = base.lengths;
  return view;
}

Tensor borrow(std::shared_ptr<std::byte> memory, std::size_t bytes, const TensorSpec& spec) {
  const OwnerScope owner(nullptr, memory::Kind::data);
  auto storage = std::make_shared<Storage>(Device::cpu(), bytes);
  storage->borrow(std::move(memory));
  return TensorImpl::make(std::move(storage), spec);
}

Tensor allocate(const TensorSpec& spec, Device device) {
  auto storage = std::make_shared<Storage>(local_device(device), spec.bytes());
  if (Rehearsal::active != nullptr && current_mode() != Mode::record) storage->imagine();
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

void Tensor::release() const {
  if (!defined()) return;
  Recorder::refuse("releases a tensor");
  TensorImpl& impl = TensorImpl::of(*this);
  if (impl.is_shared() || (this_replica != nullptr && impl.mirror_number != 0))
    fail<ValueError>("release: all replicas have this tensor, so release it outside them");
  forget_copies(impl);
  impl.grad = {};
  impl.node = nullptr;
  impl.logits = nullptr;
  impl.storage->release();
}

Tensor placeholder(const Shape& shape, DType dtype) {
  const ShapesOnly shapes_only;
  const OwnerScope owner(nullptr, memory::Kind::data);
  return empty(shape, {dtype, Device::cpu()});
}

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
