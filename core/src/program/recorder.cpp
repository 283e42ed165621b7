#include "program/recorder.h"

#include <algorithm>

#include "autograd/node.h"
#include "dispatch/mode.h"
#include "replica/collectives.h"
#include "replica/samples.h"
#include "runtime/fail.h"

namespace tare {
namespace {

using Role = Buffer::Role;

thread_local Recorder* current = nullptr;

std::size_t bytes_reached(const TensorSpec& spec) {
  if (spec.shape.elements() == 0) return 0;
  std::int64_t last = spec.offset;
  for (int axis = 0; axis < spec.shape.rank(); ++axis) {
    last += std::max<std::int64_t>(spec.strides[axis], 0) * (spec.shape[axis] - 1);
  }
  return (last + 1) * size_of(spec.dtype);
}

}  // namespace

Recorder* Recorder::active() { return current_mode() == Mode::record ? current : nullptr; }

void Recorder::refuse(std::string_view action) {
  if (active() == nullptr) return;
  fail<RecordingError>(
      "a step that is being recorded {}, which a replay would not do; do that between calls, or choose "
      "Execution::eager",
      action);
}

Recording Recorder::record(const Context& context, std::span<const Tensor> arguments,
                           const detail::Replayer::Body& body) {
  ++recordings_started();
  Recorder recorder;
  recorder.recording_.interface.context = context;
  try {
    recorder.run(arguments, body);
  } catch (...) {
    recorder.close_watches();
    salvage(recorder.recording_.program, recorder.kept_tensors());
    throw;
  }
  recorder.close_watches();
  recorder.recording_.kept = recorder.kept_tensors();
  if (!recorder.recording_.kept.empty()) {
    recorder.forbid_reuse("stores a tensor outside itself, instead of returning it or writing it in place");
  }
  // Those that are gone already were the function's own.
  std::ranges::remove_copy_if(recorder.handles_,
                              std::back_inserter(recorder.recording_.interface.dependencies),
                              &std::weak_ptr<const void>::expired);
  return recorder.recording_;
}

Recorder::~Recorder() {
  for (Watch& watch : watches_) restore(watch);
  if (const auto& draws = recording_.interface.draws) return_process_draws(draws->first, draws->count);
}

void Recorder::run(std::span<const Tensor> arguments, const detail::Replayer::Body& body) {
  Interface& interface = recording_.interface;
  first_node_ = next_node_sequence();
  const Scoped recording(current_mode(), Mode::record);
  const Scoped here(current, this);

  Tensors given;
  for (const Tensor& x : arguments) {
    if (must_be_itself(x)) {
      interface.arguments.push_back({.itself = TensorImpl::pointer(given.emplace_back(x))});
      watch(x);
    } else {
      interface.arguments.push_back({port_of(given.emplace_back(placeholder_for(x)))});
    }
  }

  for (const Tensor& result : body(given)) {
    const Node* node = result.defined() ? TensorImpl::of(result).node.get() : nullptr;
    if (node != nullptr ? node->backward != nullptr
                        : result.defined() && TensorImpl::of(result).is_variable) {
      fail<RecordingError>(
          "compile: result {} still needs its gradient, which cannot pass through a replay; call backward() "
          "inside "
          "the function, detach() the result, or call it under NoGrad",
          interface.results.size());
    }
    interface.results.push_back(result_port(result));
  }
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i].defined() && !interface.arguments[i].itself && given[i].requires_grad()) {
      fail<RecordingError>(
          "compile: the function makes argument {} require a gradient; do that before the call, "
          "or to a detach() or clone() of it",
          i);
    }
  }
}

Tensor Recorder::placeholder_for(const Tensor& x) {
  if (!x.defined()) return x;
  const TensorSpec spec = argument_spec(spec_of(x));
  Tensor placeholder = TensorImpl::make(std::make_shared<Storage>(x.device(), bytes_reached(spec)), spec);
  TensorImpl::of(placeholder).squashed_by = TensorImpl::of(x).squashed_by;
  TensorImpl::of(placeholder).views_shared = TensorImpl::of(x).is_shared();
  with_sample_axis(set_from_shard(placeholder, is_from_shard(x)), sample_axis(x));
  const int buffer = add_buffer(TensorImpl::of(placeholder).storage, Role::argument);
  recording_.program.buffers[buffer].given = spec;
  for (const auto companion : TensorImpl::companions)
    TensorImpl::of(placeholder).*companion = placeholder_for(TensorImpl::of(x).*companion);
  return placeholder;
}

View Recorder::view_of(const Tensor& x) {
  const TensorImpl& impl = TensorImpl::of(x);
  const std::shared_ptr<Storage>& storage = impl.storage;
  watch_handle(x);
  if (const auto known = buffer_of_.find(storage.get()); known != buffer_of_.end())
    return {known->second, impl.spec};

  if (!storage->is_imagined()) impl.data();  // Throws for a tensor that will never have values.
  if (Rehearsal::active == nullptr) depend_on(storage->lease());
  return {add_buffer(storage, Role::external), impl.spec};
}

int Recorder::add_buffer(const std::shared_ptr<Storage>& storage, Role role) {
  storage_of_.push_back(storage);
  return buffer_of_[storage.get()] =
             recording_.program.add({role, storage->device(), storage->bytes(), storage->owner(),
                                     role == Role::external ? storage : nullptr});
}

Port Recorder::port_of(const Tensor& x) {
  if (!x.defined()) return {};
  Port port{view_of(x), TensorImpl::of(x).squashed_by, is_from_shard(x), sample_axis(x)};
  for (const auto companion : TensorImpl::companions)
    port.companions.push_back(port_of(TensorImpl::of(x).*companion));
  return port;
}

Port Recorder::result_port(const Tensor& x) {
  Port port = port_of(x);
  const auto hand_over = [&](const Port& part) {
    if (part.buffer >= 0 && recording_.program.buffers[part.buffer].is_temporary())
      recording_.program.buffers[part.buffer].role = Role::result;
  };
  hand_over(port);
  std::ranges::for_each(port.companions, hand_over);
  return port;
}

void Recorder::append(const std::shared_ptr<const Op>& op, Device device, const Tensors& inputs,
                      const Tensors& outputs, unsigned long long site) {
  Instruction instruction{.op = op, .device = device, .owner = current_owner(), .site = site};
  for (const Tensor& x : inputs) instruction.inputs.push_back(view_of(x));
  for (const Tensor& x : outputs) instruction.outputs.push_back(view_of(x));
  if (std::ranges::all_of(outputs, [](const Tensor& x) { return x.elements() == 0; })) return;
  if (is_collective(*op) && !MicroBatches::needs_collectives()) return;
  for (const Tensor& x : outputs) {
    Storage& written = *TensorImpl::of(x).storage;
    if (Rehearsal::active == nullptr || !written.has_memory()) ++written.version;
  }
  recording_.program.instructions.push_back(std::move(instruction));
}

Recorder::Watch* Recorder::find_watch(const Tensor& x) {
  const TensorImpl& impl = TensorImpl::of(x);
  if (!impl.storage->is_lasting() || impl.node != nullptr) return nullptr;
  const auto [place, is_new] = watch_of_.try_emplace(&impl, watches_.size());
  if (is_new) watches_.push_back({{TensorImpl::pointer(x), impl.is_variable}});
  return &watches_[place->second];
}

void Recorder::watch(const Tensor& x) {
  const Node* node = TensorImpl::of(x).node.get();
  if (node != nullptr && node->sequence < first_node_ && grad_enabled()) {
    forbid_reuse("uses a tensor whose autograd graph was built outside it");
  }
  find_watch(x);
}

void Recorder::watch_handle(const Tensor& x) {
  if (TensorImpl::of(x).storage->has_memory()) handles_.insert(TensorImpl::pointer(x));
}

void Recorder::watch_gradient(const Tensor& x, Access access) {
  Watch* watch = find_watch(x);
  if (watch == nullptr || watch->real_grad) return;
  Tensor& grad = TensorImpl::of(x).grad;
  watch->real_grad = grad;
  if (access == Access::replaces) return;
  grad = watch->placeholder = placeholder_for(grad);
  watch->seen.grad_before = port_of(grad);
}

void Recorder::close_watches() {
  for (Watch& watch : watches_) {
    const auto impl = watch.seen.tensor.lock();
    if (impl == nullptr) continue;  // It was a view that the function made.
    if (impl->node != nullptr) forbid_reuse("leaves an autograd graph on a tensor outside it");
    watch.seen.is_variable = impl->is_variable;
    if (watch.real_grad && !(watch.seen.grad_before && impl->grad.is(watch.placeholder))) {
      watch.seen.grad_after = result_port(impl->grad);
    }
    recording_.interface.watched.push_back(watch.seen);
    restore(watch);
  }
  watches_.clear();
}

void Recorder::restore(Watch& watch) {
  if (const auto impl = watch.seen.tensor.lock()) {
    // Other threads may be reading it.
    if (impl->is_variable != watch.seen.was_variable) impl->is_variable = watch.seen.was_variable;
    if (watch.real_grad) impl->grad = *watch.real_grad;
  }
}

Tensor Recorder::note_draw(const RandomKey& key) {
  auto& draws = recording_.interface.draws;
  if (!draws) {
    const OwnerScope owner(nullptr, memory::Kind::data);
    draws = {key, 0, eagerly([] { return zeros({}, {int64, Device::cpu()}); })};
  }
  draws->count = key.stream - draws->first.stream + 1;
  return draws->shift;
}

std::vector<Kept> Recorder::kept_tensors() const {
  std::vector<Kept> kept;
  for (int i = 0; i < std::ssize(storage_of_); ++i) {
    const auto storage = storage_of_[i].lock();
    if (storage != nullptr && recording_.program.buffers[i].role != Role::external)
      kept.push_back({i, storage});
  }
  return kept;
}

}  // namespace tare
