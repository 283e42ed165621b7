#include "trace/trace.h"

#include <tare/core/runtime.h>

#include <algorithm>
#include <ranges>

#include "autograd/node.h"
#include "base/fail.h"
#include "device/backend.h"
#include "dispatch/elementwise.h"
#include "trace/interpreter.h"
#include "trace/key.h"

namespace tare {
namespace {

using Role = Buffer::Role;

/// Returns the half-open range of bytes that a view spans within its storage.
std::pair<std::int64_t, std::int64_t> reach_of(const TensorSpec& spec) {
  const auto size = static_cast<std::int64_t>(size_of(spec.dtype));
  std::int64_t first = spec.offset, last = spec.offset;
  if (spec.shape.elements() == 0) return {first * size, first * size};
  for (int axis = 0; axis < spec.shape.rank(); ++axis)
    (spec.strides[axis] < 0 ? first : last) += spec.strides[axis] * (spec.shape[axis] - 1);
  return {first * size, (last + 1) * size};
}

std::int64_t offset_in(const Binding& binding, const TensorSpec& spec) {
  return binding.shift == 0 ? spec.offset
                            : spec.offset - binding.shift / static_cast<std::int64_t>(size_of(spec.dtype));
}

}  // namespace

Trace::Trace(std::span<const Tensor> arguments, Purpose purpose)
    : purpose_(purpose), first_node_(next_node_sequence()) {
  constexpr std::size_t usual_words = 120;
  key_.reserve(usual_words);
  const Shard shard = this_replica() != nullptr ? this_replica()->shard : Shard();
  add_to_key(key_, this_thread.grad, this_thread.training, this_thread.precision, default_device(),
             thread_count(), shard.first, shard.total);
  add_arguments(arguments);
  start_ = {key_.size(), buffers_.size()};
}

Trace::~Trace() {
  if (!has_run_) discard();
}

void Trace::add_arguments(std::span<const Tensor> arguments) {
  for (const Tensor& x : arguments) {
    add_to_key(key_, x.defined());
    if (!x.defined()) continue;
    const TensorImpl& impl = TensorImpl::of(x);
    if (purpose_ == Purpose::run) impl.data();  // Throws for a tensor that will never have values.
    if (buffer_of(*impl.storage) < 0) {
      constexpr std::int64_t alignment = 16;
      Binding& binding = bindings_[add_buffer(impl.storage, Role::argument)];
      const auto [first, last] = reach_of(impl.spec);
      binding.shift = first / alignment * alignment;
      buffers_.back().bytes = first == last ? 0 : last - binding.shift;
      argument_specs_.push_back(impl.spec);
      argument_specs_.back().offset = offset_in(binding, impl.spec);
    }
    add_operand(x);
    const AxisLabels& labels = labels_of(x);
    add_to_key(key_, x.device(), x.requires_grad(), impl.squashed_by.size(), impl.storage->is_from_shard,
               labels.samples.axis, labels.channels.axis, labels.padded.size());
    for (const PaddedAxis& padded : labels.padded) {
      add_to_key(key_, padded.batch.axis, padded.time.axis, padded.time.inner);
      add_arguments({&padded.lengths, 1});
    }
    if (impl.rows.defined()) add_arguments({&impl.rows, 1});
  }
}

void Trace::record(const std::function<Tensors()>& body) {
  std::optional<Scoped<std::vector<Exchange>*>> logging;
  if (this_replica() != nullptr) logging.emplace(this_replica()->log, &exchanges_);
  {
    const Scoped tracing(this_thread.mode, Mode::trace);
    const Scoped<Tracer*> here(this_thread.tracer, this);
    results_ = body();
  }
  if (has_run_) return;
  // Otherwise a returned probability would keep its logits alive, and make them a result too.
  for (const Tensor& result : results_) {
    if (result.defined() && !result.requires_grad()) TensorImpl::of(result).logits = nullptr;
  }
  find_results();
  for (const TracedBuffer& buffer : buffers_) add_to_key(key_, buffer.role, buffer.device, buffer.bytes);
}

void Trace::find_results() {
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    TracedBuffer& buffer = buffers_[i];
    if (buffer.role == Role::argument || buffer.role == Role::external) continue;
    bindings_[i].storage = nullptr;
    bindings_[i].storage = buffer.storage.lock();
    buffer.role = bindings_[i].storage != nullptr ? Role::result : Role::temporary;
  }
}

int Trace::add_buffer(const std::shared_ptr<Storage>& storage, Role role) {
  const auto number = static_cast<int>(buffers_.size());
  buffers_.push_back({role, storage->device(), storage->bytes(), storage->owner(), storage.get(), storage});
  bindings_.push_back({role == Role::temporary ? nullptr : storage});
  if (role != Role::temporary) outside_.emplace(storage.get(), number);
  return number;
}

int Trace::buffer_of(const Storage& storage) const {
  const int own = storage.number_in_trace;
  if (own >= 0 && own < std::ssize(buffers_) && buffers_[own].address == &storage) return own;
  const auto known = outside_.find(&storage);
  return known != outside_.end() ? known->second : -1;
}

int Trace::buffer_for(const TensorImpl& x) {
  if (const int known = buffer_of(*x.storage); known >= 0) return known;
  if (!x.storage->is_planned()) x.data();
  return add_buffer(x.storage, Role::external);
}

int Trace::add_operand(const Tensor& x) {
  const TensorImpl& impl = TensorImpl::of(x);
  const int buffer = buffer_for(impl);
  add_view_to_key(key_, buffer, impl.spec, offset_in(bindings_[buffer], impl.spec));
  return buffer;
}

void Trace::add_storage(const std::shared_ptr<Storage>& made) {
  made->number_in_trace = add_buffer(made, Role::temporary);
}

void Trace::add_attributes(const std::shared_ptr<const Op>& op) {
  const auto instruction = static_cast<int>(ops_.size());
  if (const Op& any = *op; typeid(any) == typeid(Elementwise)) {
    const auto& elementwise = static_cast<const Elementwise&>(any);
    add_to_key(key_, elementwise.function.data(), elementwise.compute);
    for (int i = 0; i < Elementwise::max_arity; ++i) {
      const std::optional<Scalar>& constant = elementwise.constants[i];
      if (!constant) continue;
      add_to_key(key_, i, constant->kind());
      numbers_.push_back({instruction, i, *constant});
    }
    return;
  }
  KeyAttributes list(key_);
  op->attributes(list);
  if (!list.are_stated) opaque_ops_.emplace_back(instruction, op);
  if (const std::string_view checks = op->traits().checks; !checks.empty()) add_text_to_key(key_, checks);
}

void Trace::add_op(const std::shared_ptr<const Op>& op, Device device, const Tensors& inputs,
                   const Tensors& outputs) {
  if (std::ranges::all_of(outputs, [](const Tensor& x) { return x.elements() == 0; })) return;
  const Op& any = *op;
  const OwnerTag owner = this_thread.owner;
  add_to_key(key_, &typeid(any), any.name().data(), device, owner.layer, owner.kind, this_thread.skips_checks,
             inputs.size() << 32U | outputs.size());
  add_attributes(op);
  const std::size_t first_operand = key_.size();
  for (const Tensor& x : inputs) add_operand(x);
  for (const Tensor& x : outputs) {
    ++buffers_[add_operand(x)].writes;
    Storage& written = *TensorImpl::of(x).storage;
    if (purpose_ == Purpose::run || !written.has_memory()) ++written.version;
  }
  ops_.push_back({op, device, owner, !this_thread.skips_checks, static_cast<int>(inputs.size()),
                  static_cast<int>(outputs.size()), first_operand});
}

// The ops alone do not determine the backward pass, because detach(), NoGrad and views add no op. So the
// autograd graph is encoded too.
void Trace::add_node(Node& node, std::span<const Tensor> outputs, bool is_fixed) {
  node.number_in_trace = nodes_so_far_++;
  add_to_key(graph_, node.name.data(), node.precision, ops_.size());
  for (const Edge& edge : node.inputs) {
    is_fixed = is_fixed && (edge.node == nullptr || edge.node->sequence >= first_node_);
    add_to_key(graph_, edge.node != nullptr ? edge.node->number_in_trace : -1, edge.output,
               TensorImpl::identity(edge.variable));
  }
  const TensorImpl& first = TensorImpl::of(outputs[0]);
  const int buffer = buffer_of(*first.storage);
  add_view_to_key(graph_, buffer, first.spec,
                  buffer >= 0 ? offset_in(bindings_[buffer], first.spec) : first.spec.offset);
  is_graph_fixed_ = is_graph_fixed_ && is_fixed;
}

std::optional<Trace::Mark> Trace::mark_before_backward(const Tensor& loss) {
  const Node* root = TensorImpl::of(loss).node.get();
  if (has_run_ || !is_graph_fixed_ || !opaque_ops_.empty() || root == nullptr || root->sequence < first_node_)
    return std::nullopt;
  add_to_key(graph_, root->number_in_trace);
  for (const TracedBuffer& buffer : buffers_) {
    const std::shared_ptr<Storage> alive = buffer.role == Role::temporary ? buffer.storage.lock() : nullptr;
    add_to_key(graph_, buffer.bytes << 1U | static_cast<unsigned>(alive != nullptr && alive->tensors > 0));
  }
  return Mark{key_.size(),       buffers_.size(),    numbers_.size(),
              exchanges_.size(), draws_.has_value(), std::move(graph_)};
}

void Trace::compute_other_results(const std::vector<bool>& is_computed) {
  const auto is_other = [&](std::size_t i) { return buffers_[i].role == Role::result && !is_computed[i]; };
  if (std::ranges::none_of(std::views::iota(std::size_t{0}, buffers_.size()), is_other)) return;
  Program forward = program();
  std::vector<Binding> bindings = bindings_;
  for (std::size_t i = 0; i < bindings.size(); ++i) {
    if (buffers_[i].role != Role::result || is_other(i)) continue;
    forward.buffers[i].role = Role::temporary;
    bindings[i] = {};
  }
  salvage(std::move(forward), std::move(bindings), std::vector<bool>(buffers_.size()));
}

void Trace::add_draw(RandomKey& key) {
  if (!draws_) {
    const OwnerScope owner(nullptr, memory::Kind::data);
    const Scoped<BatchSplit*> no_part_of_the_model(this_thread.split, nullptr);
    draws_ = {key, 0, eagerly([&] { return full({}, key.stream, {int64, Device::cpu()}); })};
  }
  key.stream -= draws_->first.stream;
  key.step = draws_->position;
  draws_->count = key.stream + 1;
}

void Trace::watch_gradient(const Tensor& x) {
  const std::shared_ptr<TensorImpl>& impl = TensorImpl::pointer(x);
  if (impl->storage->is_lasting() && outside_.emplace(impl.get(), -1).second)
    gradients_.push_back({impl, impl->grad});
}

Program Trace::program() const {
  Program program;
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    const TracedBuffer& buffer = buffers_[i];
    program.add({buffer.role, buffer.device, buffer.bytes, buffer.owner,
                 buffer.role == Role::external ? bindings_[i].storage : nullptr});
    if (buffer.role == Role::argument) program.buffers.back().given = argument_specs_[i];
  }
  for (const TracedOp& traced : ops_) {
    Instruction instruction{.op = traced.op, .device = traced.device, .owner = traced.owner};
    if (traced.checks) instruction.site = site_of(*traced.op, traced.owner.layer);
    const std::uint64_t* next = &key_[traced.first_operand];
    for (int i = 0; i < traced.inputs; ++i) instruction.inputs.push_back(read_view(next));
    for (int i = 0; i < traced.outputs; ++i) instruction.outputs.push_back(read_view(next));
    instruction.for_each_view([&](const View& view) {
      std::optional<TensorSpec>& given = program.buffers[view.buffer].given;
      const auto [first, last] = reach_of(view.spec);
      if (given && (first < reach_of(*given).first || last > reach_of(*given).second)) given.reset();
    });
    program.instructions.push_back(std::move(instruction));
  }
  return program;
}

std::vector<int> Trace::kept_results() const {
  std::vector<bool> is_reached;
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    const Role role = buffers_[i].role;
    is_reached.push_back(role == Role::argument ||
                         (role == Role::external && bindings_[i].storage->has_variable));
  }
  for (const TracedOp& traced : ops_) {
    const std::uint64_t* next = &key_[traced.first_operand];
    bool reaches = false;
    for (int i = 0; i < traced.inputs; ++i) reaches |= is_reached[read_view(next).buffer];
    for (int i = 0; i < traced.outputs && reaches; ++i) is_reached[read_view(next).buffer] = true;
  }
  std::vector<int> kept;
  for (std::size_t i = argument_specs_.size(); i < buffers_.size(); ++i) {
    const std::shared_ptr<Storage> alive =
        is_reached[i] && buffers_[i].role != Role::external ? buffers_[i].storage.lock() : nullptr;
    if (alive != nullptr && alive->tensors > 0) kept.push_back(static_cast<int>(i));
  }
  return kept;
}

void Trace::interpret() { run_op_by_op(program(), bindings_, written_by_failure_); }

void Trace::note_failure(std::vector<bool> written) {
  written_by_failure_ = std::move(written);
  for (std::size_t i = 0; i < bindings_.size(); ++i) {
    if (buffers_[i].role == Role::result) bindings_[i].storage->discard();
  }
}

void Trace::stop(std::string_view action) {
  if (purpose_ == Purpose::inspect) {
    fail<RecordingError>(
        "the step {}, so its memory cannot be planned. Do that outside the step: return a tensor to read its "
        "values, and use where() to branch on them",
        action);
  }
  // The old gradients were kept only to be restored after a failure. From here on they would waste memory.
  gradients_.clear();
  find_results();
  interpret();
  reason_to_stop_ = action;
  finish();
  this_thread.tracer = nullptr;
}

Tensors Trace::finish() {
  has_run_ = true;
  bindings_.clear();
  return std::move(results_);
}

// Restores the gradients and the random stream. Tensors that the step has stored, such as a lazily built
// table or a recurrent state, are still computed if that has no side effects.
void Trace::discard() {
  results_.clear();
  for (const auto& [of, before] : gradients_) {
    // Assign only if the gradient changed, because other threads may be reading it.
    if (const auto impl = of.lock(); impl != nullptr && !impl->grad.is(before)) impl->grad = before;
  }
  if (draws_) return_process_draws(draws_->first, draws_->count);
  find_results();
  if (std::ranges::count(buffers_, Role::result, &TracedBuffer::role) == 0) return;
  std::vector<bool> unknown = std::move(written_by_failure_);
  unknown.resize(buffers_.size());
  for (std::size_t i = 0; i < argument_specs_.size() && purpose_ == Purpose::inspect; ++i) unknown[i] = true;
  salvage(program(), bindings_, std::move(unknown));
}

}  // namespace tare
