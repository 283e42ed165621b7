// Parameters: their lazy initialisation, and reading, replacing and sharding their values.
#include <tare/core/op.h>
#include <tare/nn/weights.h>

#include "base/fail.h"
#include "device/backend.h"
#include "model/quantized.h"
#include "random/keys.h"
#include "replica/context.h"
#include "tensor/tracer.h"

namespace tare::nn {
namespace {

Label layer_of(const ParameterState& parameter) {
  const auto module = parameter.module.lock();
  return module != nullptr ? module->label() : nullptr;
}

/// Runs the initialiser. It runs on the host and outside the memory cap, like loading a file, because it may
/// need several times the memory of its result.
Tensor initial_value(const ParameterState& parameter, const Shape& shape) {
  const OwnerScope owner(layer_of(parameter), memory::Kind::data);
  const NoGrad no_grad;
  const RandomScope random(parameter.seed);
  const Scoped<UserCodeWatch*> no_part_of_a_step(this_call.user_code, nullptr);
  Tensor given = parameter.initializer(shape, {parameter.options.dtype, Device::cpu()});
  if (given.shape() != shape || given.dtype() != parameter.options.dtype) {
    fail<ShapeError>("the initialiser of '{}' returned {} {}, expected {} {}", parameter.name, given.dtype(),
                     given.shape(), parameter.options.dtype, shape);
  }
  return given.detach().contiguous();
}

Tensor first_value(const ParameterState& parameter, const Shape& shape, bool must_be_wide) {
  const OutsideReplicas for_all;
  const OwnerScope owner(layer_of(parameter), memory::Kind::parameter);
  // When planning for an absent GPU, this runs even for weights that already exist.
  const bool may_be_narrow = parameter.value.defined() || parameter.is_assumed ||
                             (can_be_quantized(parameter) && parameter.stored_type == uint8);
  const DType dtype = must_be_wide || !may_be_narrow ? parameter.options.dtype
                      : parameter.value.defined()    ? parameter.value.dtype()
                                                     : frozen_type(parameter);
  const bool is_narrow = dtype != parameter.options.dtype;
  Tensor value = is_narrow && dtype == uint8 ? new_quantized(shape, default_device()) : empty(shape, {dtype});
  if (!ShapesOnly::active()) {
    const Tensor initial = initial_value(parameter, shape);
    is_narrow ? quantize_into(value, 0, initial) : void(value.copy_from(initial));
  }
  if (!ShapesOnly::active() && Bytes(value.elements() * size_of(parameter.options.dtype)) >= 1_MiB)
    data_allocator().release_cache();
  if (is_narrow) return value;
  return value.set_requires_grad(!parameter.is_buffer && !parameter.is_frozen);
}

void require_unreleased(const ParameterState& parameter) {
  if (parameter.is_assumed && this_thread.dry_run == nullptr)
    fail<ValueError>("the parameter '{}' has no values, so the model can only be planned; load its weights",
                     parameter.name);
  if (parameter.is_released)
    fail<ValueError>("the parameter '{}' was released; load weights, or make a new model", parameter.name);
}

/// Returns whether this is a buffer of a layer with no parent and no children. A whole unregistered model may
/// be a teacher, but a lone layer with statistics is a member that the user forgot to register.
bool is_lone_buffer(const ParameterState& parameter) {
  const auto module = parameter.is_buffer ? parameter.module.lock() : nullptr;
  return module != nullptr && !module->has_parent() && module->children.empty();
}

bool is_narrow(const ParameterState& parameter, const Tensor& value) {
  if (!parameter.stored_type || *parameter.stored_type == parameter.options.dtype || !value.defined())
    return false;
  const OutsideReplicas without_copying;
  return value.dtype() != parameter.options.dtype;
}

Tensor widened(ParameterState& parameter, const Tensor& narrow) {
  const OutsideReplicas for_all;
  const OwnerScope owner(layer_of(parameter), memory::Kind::parameter);
  if (ShapesOnly::active()) {
    if (this_thread.dry_run != nullptr) this_thread.dry_run->replaced.insert(TensorImpl::of(narrow).storage);
    const Device device = DryRun::is_for_card() ? default_device() : narrow.device();
    return empty(narrow.shape(), {parameter.options.dtype, device, !parameter.is_frozen});
  }
  Tensor value = narrow.to(parameter.options.dtype);
  if (is_quantized(narrow)) {
    const NoGrad no_grad;
    for (const Slice& rows : row_chunks(value.shape())) {
      const OwnerScope passing(memory::Kind::data);
      slice(value, 0, rows).copy_from(rows_on_host(narrow, rows));
    }
    parameter.stored_type = float32;
  }
  value.set_requires_grad(!parameter.is_frozen);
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
        "this input needs a '{}' of shape {}, but the layer was built for another input and has the shape "
        "{}; the first input fixes a layer's shapes, so use a separate layer for inputs of another size",
        p.name, shape, *p.shape);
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
       model->all_parameters()) {  // Mark all parameters now, or the checks would take quadratic time.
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
    // Capturing `p` is safe, because the table is read only through the parameter.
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

DType frozen_type(const ParameterState& parameter) {
  const bool is_narrow =
      can_be_quantized(parameter) && parameter.stored_type && size_of(*parameter.stored_type) <= 2;
  return is_narrow ? *parameter.stored_type : parameter.options.dtype;
}

void assume_weights(const Module& model, DType stored) {
  if (!is_floating(stored))
    fail<ValueError>("assume_weights: got {}, expected a floating-point type", stored);
  ModuleState::of(model).for_each_parameter([&](const Parameter& parameter) {
    ParameterState& p = ParameterState::of(parameter);
    const std::lock_guard lock(p.mutex);
    if (p.value.defined() || p.table != nullptr) return;
    p.is_assumed = true;
    if (p.stored_type != uint8) p.stored_type = stored;
  });
  ++ModuleState::of(model).changes;
}

void widen_trainable(const Module& model) try {
  ModuleState::of(model).for_each_parameter([](const Parameter& parameter) {
    ParameterState& p = ParameterState::of(parameter);
    const std::lock_guard lock(p.mutex);
    if (!p.is_frozen && is_narrow(p, p.value)) p.value = widened(p, p.value);
  });
} catch (const OutOfMemory&) {
  return;  // Planning will fail too, with a better message.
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
    fail<ValueError>(
        "the {} '{}' has no shape yet, because shapes are inferred from the first input; call the model or "
        "its summary() first. Inside forward(), first call it with its shape, as in {}({{channels}})",
        state_->is_buffer ? "buffer" : "parameter", state_->name, state_->name);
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
    fail<ShapeError>("got a '{}' of shape {}, but the layer was built with the shape {}",
                     ParameterState::of(parameter).name, value.shape(), parameter.shape());
  }
  const NoGrad no_grad;
  const bool is_rounded = stays_in_8_bits(ParameterState::of(parameter));
  if (const auto& table = table_of(parameter)) {
    table->replace(table->held([&](std::int64_t first, std::int64_t count) {
      return slice(value, 0, {first, first + count}).to(Device::cpu()).contiguous();
    }));
  } else if (const Tensor old = existing_value(parameter); old.defined()) {
    if (is_quantized(old) && is_rounded) return quantize_into(old, 0, value);
    old.dtype() == value.dtype() ? old.copy_from(value)
                                 : parameter.value().copy_from(value.to(parameter.dtype()));
  } else {
    const Tensor own =
        new_value(parameter, value.shape(), is_rounded ? uint8 : value.dtype(), default_device());
    is_quantized(own) ? quantize_into(own, 0, value) : void(own.copy_from(value.to(own.dtype())));
    adopt(parameter, own);
  }
}

Tensor new_value(const Parameter& parameter, const Shape& shape, DType given, Device device) {
  if (this_replica() != nullptr)
    fail<ValueError>(
        "a replica cannot give a parameter its first value; load the weights before calling run()");
  const ParameterState& p = ParameterState::of(parameter);
  const OwnerScope owner(layer_of(p), memory::Kind::parameter);
  if (given == uint8 && stays_in_8_bits(p)) return new_quantized(shape, device);
  const bool stays_narrow = can_be_quantized(p) && size_of(given) == 2;
  return empty(shape, {stays_narrow ? given : p.options.dtype, device});
}

void adopt(const Parameter& parameter, const Tensor& value) {
  ParameterState& p = ParameterState::of(parameter);
  const std::lock_guard lock(p.mutex);
  p.value = value.set_requires_grad(!p.is_buffer && !p.is_frozen && value.dtype() == p.options.dtype);
  p.is_released = p.is_assumed = false;
  p.stored_type = value.dtype();
  if (!p.shape) p.shape = value.shape();
  if (const auto module = p.module.lock()) ++module->changes;
}

Tensor value_on_host(const Parameter& parameter) {
  Tensor value;
  try {
    const NoGrad no_grad;
    value = stored_value(parameter, parameter.shape());
  } catch (const OutOfMemory&) {
    // The parameter will be initialised to this same value once there is room.
    value = initial_value(ParameterState::of(parameter), parameter.shape());
  }
  return is_quantized(value) ? rows_on_host(value, {}) : value.detach().to(Device::cpu());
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
