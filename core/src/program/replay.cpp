#include "program/replay.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "program/passes/passes.h"
#include "replica/samples.h"

namespace tare {
namespace {

using Role = Buffer::Role;

Program optimised(Program program, const Economy& economy) {
  simplify(program, economy);
  economise(program, economy);
  return program;
}

}  // namespace

Replay::Replay(Recording recording, std::span<const Tensor> arguments)
    : ops_(recording.program.instructions.size()),
      interface_(std::move(recording.interface)),
      executable_(optimised(std::move(recording.program), interface_.context.economy)) {
  std::set<const Storage*> seen;
  for (const Buffer& buffer : program().buffers) {
    const int index = static_cast<int>(bindings_.size());
    bindings_.push_back({buffer.storage});
    if (buffer.role == Role::argument) arguments_.push_back(index);
    if (buffer.role == Role::result) results_.push_back(index);
    if (buffer.role == Role::external) externals_.push_back(index);
    seen.insert(buffer.storage.get());
  }
  for (const Instruction& instruction : program().instructions) {
    for (const View& view : instruction.outputs) bindings_[view.buffer].is_written = true;
  }

  bind(arguments);
  for (const int index : arguments_) {
    const Storage* block = bindings_[index].storage.get();
    if (block == nullptr || !seen.insert(block).second) continue;
    argument_blocks_.emplace_back(block->device(),
                                  counted_bytes(block->device(), block->owner(), block->bytes()));
  }
  unbind();
}

void Replay::bind(const Port& port, const Tensor& x) {
  if (port.buffer < 0) return;
  const TensorImpl& impl = TensorImpl::of(x);
  Binding& binding = bindings_[port.buffer];
  binding.storage = impl.storage;
  binding.shift = (impl.spec.offset - port.spec.offset) * static_cast<std::int64_t>(size_of(impl.spec.dtype));
  if (impl.data() != nullptr) executable_.bind(port.buffer, impl.storage->data() + binding.shift);
  for (std::size_t i = 0; i < port.companions.size(); ++i)
    bind(port.companions[i], impl.*TensorImpl::companions[i]);
}

bool Replay::bind(std::span<const Tensor> arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i) bind(interface_.arguments[i].port, arguments[i]);
  for (const Interface::Watched& watched : interface_.watched) {
    const auto impl = watched.tensor.lock();
    if (watched.grad_before && impl != nullptr) bind(*watched.grad_before, impl->grad);
  }
  return std::ranges::none_of(arguments_, [&](int argument) {
    const Binding& a = bindings_[argument];
    const auto clashes = [&](int other) {
      const Binding& b = bindings_[other];
      return other != argument && a.storage == b.storage && (a.is_written || b.is_written);
    };
    return std::ranges::any_of(arguments_, clashes) || std::ranges::any_of(externals_, clashes);
  });
}

void Replay::unbind() {
  for (const int index : arguments_) bindings_[index].storage = nullptr;
  for (const int index : results_) bindings_[index].storage = nullptr;
}

Tensor Replay::tensor_at(const Port& port) const {
  if (port.buffer < 0) return {};
  const Binding& binding = bindings_[port.buffer];
  TensorSpec spec = port.spec;
  spec.offset += binding.shift / static_cast<std::int64_t>(size_of(spec.dtype));
  Tensor x = TensorImpl::make(binding.storage, spec);
  TensorImpl::of(x).squashed_by = port.squashed_by;
  with_sample_axis(set_from_shard(x, port.is_from_shard), port.samples);
  for (std::size_t i = 0; i < port.companions.size(); ++i)
    TensorImpl::of(x).*TensorImpl::companions[i] = tensor_at(port.companions[i]);
  return x;
}

Tensors Replay::run(Arena& arena) {
  const DrawsUndoneOnFailure undo;
  for (const int index : results_) {
    const Buffer& buffer = program().buffers[index];
    const OwnerScope owner(buffer.owner.layer, buffer.owner.kind);
    const auto& storage = bindings_[index].storage = std::make_shared<Storage>(buffer.device, buffer.bytes);
    storage->allocate();
    executable_.bind(index, storage->data());
  }
  if (const auto& draws = interface_.draws) {
    const std::uint64_t shift = take_process_draws(draws->count).stream - draws->first.stream;
    std::memcpy(TensorImpl::of(draws->shift).data(), &shift, sizeof(shift));
  }
  for (const std::vector<int>* buffers : {&arguments_, &externals_}) {
    for (const int index : *buffers) {
      if (bindings_[index].is_written) ++bindings_[index].storage->version;
    }
  }

  executable_.run(arena);

  for (const Interface::Watched& watched : interface_.watched) {
    const auto impl = watched.tensor.lock();
    if (impl == nullptr) continue;
    if (watched.is_variable != watched.was_variable) impl->is_variable = watched.is_variable;
    if (watched.grad_after) impl->grad = tensor_at(*watched.grad_after);
  }
  Tensors results;
  for (const Port& port : interface_.results) results.push_back(tensor_at(port));
  return results;
}

Tensors Replay::targets() const {
  Tensors all;
  for (const Instruction& instruction : program().instructions) {
    for (const View& view : instruction.outputs) {
      if (bindings_[view.buffer].storage != nullptr) all.push_back(tensor_at({view}));
    }
  }
  return all;
}

RecordingInfo Replay::info() const {
  const auto& instructions = program().instructions;
  const Device device = main_device(program());

  RecordingInfo info{.ops = ops_, .kernels = instructions.size(), .text = to_string(program())};
  if (const Layout::Region* region = executable_.layout().region(device)) {
    info.arena_bytes = Bytes(region->bytes);
    info.least_arena_bytes = Bytes(region->least_bytes);
  }
  std::size_t bytes = info.arena_bytes.count();
  for (const Buffer& buffer : program().buffers) {
    const bool lasts = buffer.role == Role::external || buffer.role == Role::result;
    if (lasts && buffer.device == device) bytes += counted_bytes(device, buffer.owner, buffer.bytes);
  }
  for (const auto& [where, block] : argument_blocks_) bytes += where == device ? block : 0;
  info.predicted_bytes = Bytes(bytes);
  return info;
}

}  // namespace tare
