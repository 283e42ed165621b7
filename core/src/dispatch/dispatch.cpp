// dispatch(), which every op goes through. It infers the shapes, allocates the outputs, propagates axis
// labels, runs or traces the op, and attaches its gradient.
#include <tare/core/op.h>

#include <array>
#include <bit>
#include <memory_resource>

#include "base/fail.h"
#include "device/backend.h"
#include "dispatch/registry.h"
#include "profile/watch.h"
#include "tensor/impl.h"
#include "tensor/split.h"
#include "tensor/tracer.h"

namespace tare {
namespace {

Device device_of(const Op& op, const Traits& traits, const Tensors& inputs, const Tensors& into) {
  std::optional<Device> device;
  for (const Tensors* operands : {&inputs, &into}) {
    for (const Tensor& x : *operands) {
      if (!x.defined()) fail<ValueError>("{}: got an undefined tensor", op.name());
      if (traits.crosses_devices && x.device().is_cpu()) continue;
      // In a plan for an absent GPU, CPU tensors stand in for GPU ones.
      if (device && DryRun::is_for_card()) {
        if (device->is_cpu()) device = x.device();
        continue;
      }
      if (device && x.device() != *device) {
        fail<DeviceError>("{}: got tensors on {} and {}; move one with to(device)", op.name(), *device,
                          x.device());
      }
      device = x.device();
    }
  }
  return device ? *device : default_device();
}

Specs specs_of(const Tensors& tensors) {
  Specs specs;
  specs.reserve(tensors.size());
  for (const Tensor& x : tensors) specs.push_back(spec_of(x));
  return specs;
}

void require_match(const Op& op, const Specs& expected, const Specs& given) {
  if (given.size() != expected.size()) {
    fail<ValueError>("{}: got {} tensors to write to, expected {}", op.name(), given.size(), expected.size());
  }
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i].dtype != expected[i].dtype) {
      fail<TypeError>("{}: cannot write a {} result to a {} tensor", op.name(), expected[i].dtype,
                      given[i].dtype);
    }
    if (given[i].shape != expected[i].shape) {
      fail<ShapeError>("{}: cannot write a {} result to a {} tensor", op.name(), expected[i].shape,
                       given[i].shape);
    }
    if (!op.traits().strided && !given[i].is_contiguous()) {
      fail<ValueError>("{}: the tensor to write to must be contiguous", op.name());
    }
  }
}

/// Propagates the inputs' axis labels to the output. A tensor that is written in place keeps its own padding
/// and channel labels.
void follow_axes(const Op& op, const Signature& signature, const Tensors& inputs, const Tensor& output,
                 bool is_in_place) {
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (TensorImpl::of(inputs[i]).labels == nullptr) continue;
    if (!is_in_place) {
      map_axes(op.name(), inputs[i], output, op.axes(signature, i));
    } else if (const AxisLabels& labels = labels_of(inputs[i]); labels.samples) {
      const Tensor samples_only = with_labels(inputs[i].detach(), {labels.samples, labels.shard});
      map_axes(op.name(), samples_only, output, op.axes(signature, i));
    }
  }
}

/// Stops replicas from sharing a weight's memory once one of them writes to it outside a sharded update.
void note_write(ReplicaState& replica, Storage& block) {
  if (replica.writes_own_parts || !block.has_memory() || block.is_written_whole.exchange(true)) return;
  if (block.is_updated_in_parts) replica.stop_sharing(block);
}

void run(const Op& op, const Signature& signature, const Tensors& inputs, const Tensors& outputs) {
  alignas(void*) std::array<std::byte, 8 * sizeof(void*)> usual{};
  std::pmr::monotonic_buffer_resource resource(usual.data(), sizeof(usual));
  std::pmr::vector<void*> pointers(&resource);
  pointers.reserve(inputs.size() + outputs.size());
  for (const Tensor& x : inputs) pointers.push_back(TensorImpl::of(x).data());
  for (const Tensor& x : outputs) pointers.push_back(TensorImpl::of(x).data());
  if (std::ranges::all_of(outputs, [](const Tensor& x) { return x.elements() == 0; })) return;

  for (const Tensor& x : outputs) ++TensorImpl::of(x).storage->version;
  run_kernel(op, signature, pointers, this_thread.skips_checks ? 0 : site_of(op, this_thread.owner.layer));
}

}  // namespace

void run_kernel(const Op& op, const Signature& signature, std::span<void* const> operands,
                unsigned long long site) {
  const std::shared_ptr<const Kernel> kernel = prepare(op, signature);
  const OwnerTag caller = this_thread.owner;
  const OwnerScope owner(memory::Kind::workspace);
  Storage workspace(signature.device, kernel->workspace_bytes);
  if (kernel->workspace_bytes > 0) workspace.allocate();

  const Launch launch{.inputs = operands.first(signature.inputs.size()),
                      .outputs = operands.last(signature.outputs.size()),
                      .workspace = workspace.data(),
                      .status = {.site = site}};
  if (profiling::is_watched()) {
    profiling::run_watched(op, signature, caller, *kernel, launch);
  } else {
    backend(signature.device).run(*kernel, launch);
  }
}

unsigned long long site_of(const Op& op, Label layer) {
  if (op.traits().checks.empty()) return 0;
  const std::string place = layer != nullptr ? text(" in layer {}", *layer) : "";
  const Label description = intern(text("{}{}: {}", op.name(), place, op.traits().checks));
  return std::bit_cast<unsigned long long>(description) | 1ULL << 8 * status_fault_byte;
}

Tensors dispatch(const std::shared_ptr<const Op>& op, const Tensors& inputs, const Tensors& into) {
  const Traits traits = op->traits();
  Signature signature{device_of(*op, traits, inputs, into), specs_of(inputs)};
  signature.outputs = op->infer(signature.inputs);

  if (!traits.strided && !std::ranges::all_of(inputs, &Tensor::is_contiguous)) {
    Tensors dense;
    for (const Tensor& x : inputs) dense.push_back(x.contiguous());
    return dispatch(op, dense, into);
  }

  Tensors outputs = into;
  if (into.empty()) {
    for (const TensorSpec& spec : signature.outputs) outputs.push_back(allocate(spec, signature.device));
  } else {
    const Specs expected = std::exchange(signature.outputs, specs_of(into));
    require_match(*op, expected, signature.outputs);
    if (TensorImpl::of(into[0]).storage->is_read_only) {
      fail<ValueError>(
          "{}: the tensor was picked from the ends of padded sequences, so it is a copy and not a view; "
          "write to its clone(), or change the sequences with where() or scatter()",
          op->name());
    }
  }
  if (this_thread.split != nullptr) this_thread.split->note_op(*op, inputs, outputs);
  if (!this_thread.ignores_axes && !outputs.empty())
    follow_axes(*op, signature, inputs, outputs[0], !into.empty());
  for (const Tensor& x : into) {
    TensorImpl::of(x).squashed_by = {};
    TensorImpl::of(x).logits = nullptr;
    if (this_thread.replica != nullptr) note_write(*this_thread.replica, *TensorImpl::of(x).storage);
  }

  if (current_mode() == Mode::eager) run(*op, signature, inputs, outputs);
  if (Tracer* tracer = active_tracer()) tracer->add_op(op, signature.device, inputs, outputs);

  if (into.empty() && traits.differentiable && std::ranges::any_of(inputs, needs_grad)) {
    attach_gradient(*op, inputs, outputs);
  }
  return outputs;
}

void throw_status(const StatusWord& status) {
  const auto description = std::bit_cast<Label>(status.site & ((1ULL << 8 * status_abort_byte) - 1));
  if (description == nullptr) throw Stopped();
  const OwnerScope unattributed(nullptr, memory::Kind::tensor);  // The site names the layer that was running.
  if (status.limit == status_not_finite) {  // After its first line, the description names one input per line.
    std::string_view lines = *description;
    for (long long input = 0; input <= status.value; ++input) lines.remove_prefix(lines.find('\n') + 1);
    fail<NonFiniteError>("{} is NaN or infinite", lines.substr(0, lines.find('\n')));
  }
  // A description that ends in a full stop is the whole message.
  if (description->ends_with('.')) throw IndexError(*description);
  fail<IndexError>("{} {} is out of range; expected 0 to {}", *description, status.value, status.limit - 1);
}

}  // namespace tare
