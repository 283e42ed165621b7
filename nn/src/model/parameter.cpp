#include <tare/core/op.h>
#include <tare/ops/view.h>

#include "base/fail.h"
#include "device/backend.h"
#include "model/state.h"
#include "random/keys.h"
#include "replica/context.h"
#include "tensor/tracer.h"

namespace tare::nn {
namespace {

Label layer_of(const ParameterState& parameter) {
  const auto module = parameter.module.lock();
  return module != nullptr ? module->label() : nullptr;
}

/// On the host and outside the cap, like a file's, since an initialiser may take several times its result.
Tensor initial_value(const ParameterState& parameter, const Shape& shape) {
  const OwnerScope owner(layer_of(parameter), memory::Kind::data);
  const NoGrad no_grad;
  const RandomScope random(parameter.seed);
  const Scoped<UserCodeWatch*> no_part_of_a_step(this_call.user_code, nullptr);
  Tensor given = parameter.initializer(shape, {parameter.options.dtype, Device::cpu()});
  if (given.shape() != shape || given.dtype() != parameter.options.dtype) {
    fail<ShapeError>("the initialiser of '{}' gave {} {}, expected {} {}", parameter.name, given.dtype(),
                     given.shape(), parameter.options.dtype, shape);
  }
  return given.detach().contiguous();
}

Tensor first_value(const ParameterState& parameter, const Shape& shape, bool must_be_wide) {
  const OutsideReplicas for_all;
  const OwnerScope owner(layer_of(parameter), memory::Kind::parameter);
  // A plan for a card imagines even the weights that exist.
  if (!must_be_wide && parameter.value.defined() && parameter.value.dtype() != parameter.options.dtype)
    return empty(shape, {parameter.value.dtype()});
  const Tensor value = empty(shape, {parameter.options.dtype});
  if (!ShapesOnly::active()) {
    value.copy_from(initial_value(parameter, shape));
    if (Bytes(value.elements() * size_of(value.dtype())) >= 1_MiB) data_allocator().release_cache();
  }
  return value.set_requires_grad(!parameter.is_buffer && !parameter.is_frozen);
}

void require_unreleased(const ParameterState& parameter) {
  if (parameter.is_released)
    fail<ValueError>("the parameter '{}' was released; load weights, or make a new model", parameter.name);
}

/// A model under NoGrad may be another's teacher, but a lone layer with statistics is a member that was
/// forgotten.
bool is_lone_buffer(const ParameterState& parameter) {
  const auto module = parameter.is_buffer ? parameter.module.lock() : nullptr;
  return module != nullptr && !module->has_parent() && module->children.empty();
}

bool is_narrow(const ParameterState& parameter, const Tensor& value) {
  if (!parameter.was_narrow || !value.defined()) return false;
  const OutsideReplicas without_copying;
  return value.dtype() != parameter.options.dtype;
}

Tensor widened(const ParameterState& parameter, const Tensor& narrow) {
  const OutsideReplicas for_all;
  const OwnerScope owner(layer_of(parameter), memory::Kind::parameter);
  if (ShapesOnly::active()) {
    const Device device = DryRun::is_for_card() ? default_device() : narrow.device();
    return empty(narrow.shape(), {parameter.options.dtype, device, !parameter.is_frozen});
  }
  Tensor value = narrow.to(parameter.options.dtype).set_requires_grad(!parameter.is_frozen);
  if (const auto module = parameter.module.lock()) ++module->changes;
  return value;
}

enum class Access : bool { read, any };

Tensor value_of(const Parameter& parameter, const Shape& shape, Access access) {
  ParameterState& p = ParameterState::of(parameter);
  if (p.table != nullptr && shape == p.table->shape()) {
    if (this_replica() != nullptr)
      fail<ValueError>("a replica has only some rows of the sharded '{}', so only its layer can use it",
                       p.name);
    return Ranks::of_job().are_several() && !ShapesOnly::active() ? p.table->read_all() : own_part(parameter);
  }
  const std::lock_guard lock(p.mutex);
  if (p.shape && *p.shape != shape) {
    fail<ShapeError>(
        "this input needs a '{}' of {}, but the layer was built for another input, with one of {}", p.name,
        shape, *p.shape);
  }
  Tensor& kept = real_or_dry(p.value);
  Tensor value = p.shape ? kept : Tensor();
  const bool must_be_wide = access == Access::any || (this_thread.grad && !p.is_frozen);
  if (!value.defined()) {
    if (!ShapesOnly::active()) require_unreleased(p);
    value = ShapesOnly::active()
                ? empty(shape, {.dtype = p.options.dtype, .requires_grad = !p.is_buffer && !p.is_frozen})
                : kept = eagerly([&] { return first_value(p, shape, must_be_wide); });
    if (!p.shape) p.shape = shape;
  } else if (must_be_wide && is_narrow(p, value)) {
    value = ShapesOnly::active() ? widened(p, value) : kept = eagerly([&] { return widened(p, value); });
  }
  if (needs_grad(value) || is_lone_buffer(p)) require_registered(p);
  return value;
}

}  // namespace

void require_registered(ParameterState& parameter) {
  const ModuleState* model = this_call.model;
  if (model == nullptr || parameter.registered_in == model->id) return;
  bool is_held = false;
  for (const NamedParameter& held :
       model->all_parameters()) {  // All at once, or this would take quadratic time.
    ParameterState::of(held.parameter).registered_in = model->id;
    is_held |= &ParameterState::of(held.parameter) == &parameter;
  }
  if (is_held) return;
  fail<ValueError>(
      "the {} '{}' is not part of the model that uses it, so it would not be {}; register its layer with "
      "add(name, layer){}",
      parameter.is_buffer ? "buffer" : "parameter", parameter.name, parameter.is_buffer ? "saved" : "trained",
      parameter.is_buffer ? "" : ", or call it under NoGrad");
}

ParameterState::ParameterState(std::string name, Initializer initializer, const ParameterOptions& options,
                               bool is_buffer, const std::shared_ptr<ModuleState>& module)
    : name(std::move(name)),
      initializer(std::move(initializer)),
      options(options),
      is_buffer(is_buffer),
      seed(seed_for(module->seed, this->name)),
      module(module) {
  if (options.shape && std::ranges::count(*options.shape, -1) == 0) shape = options.shape;
}

void shard(const Parameter& parameter,
           std::function<Tensor(std::int64_t, const Shape&, const TensorOptions&)> rows) {
  ParameterState& p = ParameterState::of(parameter);
  const Shape shape = p.shape.value();
  const TensorOptions host{p.options.dtype, Device::cpu()};
  ShardedTable::Source source;
  if (rows) {
    source = [=, rows = std::move(rows), seed = p.seed](std::int64_t first, std::int64_t count) {
      RandomScope random(seed);
      random.start_at(first * shape[1]);
      return rows(first, {count, shape[1]}, host);
    };
  } else {
    struct Whole {
      std::mutex mutex;
      Tensor values;
    };
    // Only calls on the parameter read its table, so that is still there.
    source = [&p, shape, whole = std::make_shared<Whole>()](std::int64_t first, std::int64_t count) {
      const std::lock_guard lock(whole->mutex);
      if (!whole->values.defined()) whole->values = initial_value(p, shape);
      return slice(whole->values, 0, {first, first + count}).to(Device::cpu());
    };
  }
  p.table = std::make_shared<ShardedTable>(shape, host.dtype, memory::Kind::parameter, std::move(source));
  p.table->set_requires_grad(true);
}

Tensor own_part(const Parameter& parameter) {
  ParameterState& p = ParameterState::of(parameter);
  if (ShapesOnly::active())
    return empty(p.table->shape(), {.dtype = p.options.dtype, .requires_grad = !p.is_frozen});
  Tensor part = p.table->own_part(layer_of(p));
  const std::lock_guard lock(p.mutex);
  if (needs_grad(part)) require_registered(p);
  return part;
}

Tensor existing_value_or_part(const Parameter& parameter) {
  return table_of(parameter) != nullptr ? table_of(parameter)->existing_part() : existing_value(parameter);
}

Tensor Parameter::operator()(const Shape& shape) const { return value_of(*this, shape, Access::any); }

Tensor stored_value(const Parameter& parameter, const Shape& shape) {
  return value_of(parameter, shape, Access::read);
}

void widen_trainable(const Module& model) try {
  ModuleState::of(model).for_each_parameter([](const Parameter& parameter) {
    ParameterState& p = ParameterState::of(parameter);
    const std::lock_guard lock(p.mutex);
    if (!p.is_frozen && is_narrow(p, p.value)) p.value = widened(p, p.value);
  });
} catch (const OutOfMemory&) {
  return;  // The plan fails too, and can say more.
}

Tensor Parameter::value() const { return (*this)(shape()); }
DType Parameter::dtype() const { return state_->options.dtype; }

bool Parameter::is_built() const {
  const std::lock_guard lock(state_->mutex);

  return state_->shape.has_value();
}

const Shape& Parameter::shape() const {
  const std::lock_guard lock(state_->mutex);
  if (!state_->shape) {
    fail<ValueError>("the parameter '{}' has no shape yet; call the model, or its summary(), once",
                     state_->name);
  }
  return *state_->shape;
}

Tensor existing_value(const Parameter& parameter) {
  ParameterState& p = ParameterState::of(parameter);
  const std::lock_guard lock(p.mutex);

  const Tensor& value = real_or_dry(p.value);
  return value.defined() && TensorImpl::of(value).storage->is_released() ? Tensor() : value;
}

void assign(const Parameter& parameter, const Tensor& value) {
  if (parameter.is_built() && parameter.shape() != value.shape()) {
    fail<ShapeError>("got a '{}' of {}, but the layer was built with one of {}",
                     ParameterState::of(parameter).name, value.shape(), parameter.shape());
  }
  const NoGrad no_grad;
  if (const auto& table = table_of(parameter)) {
    table->replace(table->held([&](std::int64_t first, std::int64_t count) {
      return slice(value, 0, {first, first + count}).to(Device::cpu()).contiguous();
    }));
  } else if (const Tensor old = existing_value(parameter); old.defined()) {
    old.dtype() == value.dtype() ? old.copy_from(value)
                                 : parameter.value().copy_from(value.to(parameter.dtype()));
  } else {
    const Tensor own = new_value(parameter, value.shape(), value.dtype(), default_device());
    adopt(parameter, own.copy_from(value.to(own.dtype())));
  }
}

Tensor new_value(const Parameter& parameter, const Shape& shape, DType given, Device device) {
  if (this_replica() != nullptr)
    fail<ValueError>("a replica cannot give a parameter its first value; load it before run()");
  const ParameterState& p = ParameterState::of(parameter);
  const OwnerScope owner(layer_of(p), memory::Kind::parameter);
  const bool stays_narrow = p.may_stay_narrow && p.options.dtype == float32 && size_of(given) == 2;
  return empty(shape, {stays_narrow ? given : p.options.dtype, device});
}

void adopt(const Parameter& parameter, const Tensor& value) {
  ParameterState& p = ParameterState::of(parameter);
  const std::lock_guard lock(p.mutex);
  p.was_narrow = value.dtype() != p.options.dtype;
  p.value = value.set_requires_grad(!p.is_buffer && !p.is_frozen && !p.was_narrow);
  p.is_released = false;
  if (!p.shape) p.shape = value.shape();
  if (const auto module = p.module.lock()) ++module->changes;
}

Tensor value_on_host(const Parameter& parameter) {
  Tensor value;
  try {
    const NoGrad no_grad;
    value = stored_value(parameter, parameter.shape());
  } catch (const OutOfMemory&) {
    // This is the value that it will get once there is room.
    value = initial_value(ParameterState::of(parameter), parameter.shape());
  }
  return value.detach().to(Device::cpu());
}

Device device_of(const Module& model) {
  for (const NamedParameter& named : ModuleState::of(model).all_parameters()) {
    ParameterState& p = ParameterState::of(named.parameter);
    const std::lock_guard lock(p.mutex);
    if (p.value.defined()) return p.value.device();
  }
  return default_device();
}

Tensors existing_values(const Module& model) {
  Tensors values;
  ModuleState::of(model).for_each_parameter([&](const Parameter& parameter) {
    ParameterState& p = ParameterState::of(parameter);
    const std::lock_guard lock(p.mutex);
    const Tensor value = p.table != nullptr ? p.table->existing_part() : real_or_dry(p.value);
    if (value.defined() && !p.is_buffer) values.push_back(value);
  });
  return values;
}

}  // namespace tare::nn
