// The Tensor handle, and making tensors.
#include <tare/core/tensor.h>

#include "base/environment.h"
#include "base/fail.h"
#include "device/backend.h"
#include "tensor/impl.h"
#include "tensor/split.h"
#include "tensor/tracer.h"

namespace tare {
std::mutex TensorImpl::mirrors_mutex;

TensorImpl::TensorImpl(std::shared_ptr<Storage> storage, const TensorSpec& spec)
    : storage(std::move(storage)), spec(spec), maker(this_replica_id()) {
  ++this->storage->tensors;
}

TensorImpl::~TensorImpl() { --storage->tensors; }

Tensor TensorImpl::make(std::shared_ptr<Storage> storage, const TensorSpec& spec) {
  return handle(std::make_shared<TensorImpl>(std::move(storage), spec));
}

const std::shared_ptr<TensorImpl>& TensorImpl::pointer(const Tensor& x) {
  if (!x.defined()) {
    fail<ValueError>(
        "the tensor is undefined: it was never assigned, or is the grad() of a tensor that has no gradient");
  }
  ReplicaState* replica = this_thread.replica;
  if (replica == nullptr || x.impl_->maker == replica->id) return x.impl_;
  const std::shared_ptr<TensorImpl>* copy = replica->copy_of(x.impl_);
  return copy != nullptr ? *copy : x.impl_;
}

void TensorImpl::move_to(std::shared_ptr<Storage> copy) {
  --storage->tensors;
  storage = std::move(copy);
  ++storage->tensors;
}

bool TensorImpl::is_shared() const {
  return this_thread.replica != nullptr &&
         (views_shared || (maker != this_thread.replica->id && !storage->is_part()));
}

bool TensorImpl::is_sole_owner(const Tensor& x) {
  const TensorImpl& impl = of(x);
  return x.impl_.use_count() == 1 && impl.storage.use_count() == 1 && impl.spec.is_contiguous() &&
         impl.spec.bytes() == impl.storage->bytes() && !impl.storage->is_borrowed();
}

std::byte* TensorImpl::data() const {
  if (!storage->has_memory()) {
    if (storage->is_released()) {
      const Label layer = storage->owner().layer;
      fail<ValueError>("the {} {} tensor{} was used after it was released", spec.dtype, spec.shape,
                       layer != nullptr ? " of " + *layer : "");
    }
    fail<ValueError>(
        "a {} {} tensor has no values, as it is a placeholder, was made while only shapes were computed, or "
        "was stored by a step that failed or was only planned; make it again",
        spec.dtype, spec.shape);
  }
  return spec.shape.elements() == 0 ? nullptr : storage->data() + spec.offset * size_of(spec.dtype);
}

Tensor alias(const Tensor& x, const TensorSpec& spec) {
  const TensorImpl& base = TensorImpl::of(x);
  Tensor y = TensorImpl::make(base.storage, spec);
  TensorImpl& impl = TensorImpl::of(y);
  impl.squashed_by = base.squashed_by;
  if (base.logits != nullptr && spec.is_contiguous() && spec.bytes() == base.storage->bytes())
    impl.logits = base.logits;
  impl.views_shared = base.is_shared();
  if (Tracer* tracer = exporting_tracer()) tracer->add_view("alias", x, y);
  return y;
}

Tensor view(std::string_view name, const Tensor& x, const TensorSpec& spec,
            const std::optional<AxisMap>& map) {
  Tensor y = map ? map_axes(name, x, alias(x, spec), *map) : reshape_axes(x, alias(x, spec));
  if (Tracer* tracer = exporting_tracer()) tracer->add_view(name, x, y);
  return y;
}

Tensor& gradient_of(const Tensor& x) {
  if (Tracer* tracer = active_tracer()) tracer->watch_gradient(x);
  return TensorImpl::of(x).grad;
}

void fill_bytes(const Tensor& x, std::uint8_t value) {
  const TensorSpec& spec = spec_of(x);
  TensorSpec bytes = TensorSpec::dense({static_cast<std::int64_t>(spec.bytes())}, uint8);
  bytes.offset = spec.offset * static_cast<std::int64_t>(size_of(spec.dtype));
  alias(x, bytes).fill(value);
}

bool& poison_new_tensors() {
  static bool poison = environment_switch("TARE_POISON", false);
  return poison;
}

Tensor borrow(std::shared_ptr<std::byte> memory, std::size_t bytes, const TensorSpec& spec) {
  const OwnerScope owner(nullptr, memory::Kind::data);
  auto storage = std::make_shared<Storage>(Device::cpu(), bytes);
  storage->borrow(std::move(memory));
  return TensorImpl::make(std::move(storage), spec);
}

Tensor allocate(const TensorSpec& spec, Device device) {
  auto storage = std::make_shared<Storage>(local_device(device), spec.bytes());
  if (this_thread.dry_run != nullptr && current_mode() != Mode::trace) storage->mark_planned();
  if (current_mode() == Mode::eager) {
    storage->allocate();

    if (poison_new_tensors()) {
      const Scoped<BatchSplit*> unseen(this_thread.split, nullptr);
      fill_bytes(TensorImpl::make(storage, spec), 0xFF);
    }
  }
  if (Tracer* tracer = active_tracer()) tracer->add_storage(storage);
  return TensorImpl::make(std::move(storage), spec);
}

const Shape& Tensor::shape() const { return spec_of(*this).shape; }
const Strides& Tensor::strides() const { return spec_of(*this).strides; }
DType Tensor::dtype() const { return spec_of(*this).dtype; }
Device Tensor::device() const { return TensorImpl::of(*this).storage->device(); }
bool Tensor::is_contiguous() const { return spec_of(*this).is_contiguous(); }

void Tensor::release() const {
  if (!defined()) return;
  stop_tracing("releases a tensor");
  TensorImpl& impl = TensorImpl::of(*this);
  if (impl.is_shared() || (this_thread.replica != nullptr && impl.mirror_number != 0))
    fail<ValueError>("release: all replicas use this tensor, so release it outside the replicas");
  {
    const std::lock_guard lock(TensorImpl::mirrors_mutex);
    impl.mirrors.clear();
  }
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
  Tensor made = allocate(TensorSpec::dense(shape, options.dtype), device);
  return options.requires_grad ? made.set_requires_grad() : made;
}

Tensor full(const Shape& shape, Scalar value, const TensorOptions& options) {
  const Tensor made = empty(shape, {options.dtype, options.device}).fill(value);
  if (this_thread.split != nullptr) this_thread.split->note_new_tensor(made, 0);
  return made.set_requires_grad(options.requires_grad);
}

Tensor zeros(const Shape& shape, const TensorOptions& options) { return full(shape, 0, options); }
Tensor ones(const Shape& shape, const TensorOptions& options) { return full(shape, 1, options); }
TensorOptions like(const Tensor& x) { return {x.dtype(), x.device()}; }

}  // namespace tare
