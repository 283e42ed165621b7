#include "run/shortcut.h"

#include <algorithm>
#include <cstring>

#include "autograd/node.h"

namespace tare {

std::optional<Shortcut::Result> Shortcut::describe(const Trace& trace, const Tensor& x,
                                                   std::vector<bool>& is_described) {
  if (!x.defined()) return Result();
  const TensorImpl& impl = TensorImpl::of(x);
  const int buffer = trace.buffer_of(*impl.storage);
  if (buffer < 0 || impl.is_variable || impl.rows.defined() || (impl.node != nullptr && impl.node->backward))
    return std::nullopt;
  is_described[buffer] = true;
  Result result{{buffer, impl.spec}, impl.squashed_by, impl.storage->is_from_shard, labels_of(x)};
  result.spec.offset -= trace.bindings()[buffer].shift / static_cast<std::int64_t>(size_of(x.dtype()));
  for (PaddedAxis& padded : result.labels.padded) {
    const std::optional<Result> lengths = describe(trace, std::exchange(padded.lengths, {}), is_described);
    if (!lengths) return std::nullopt;
    result.lengths.push_back(*lengths);
  }
  return result;
}

Tensor Shortcut::rebuild(const Result& result, const std::vector<Binding>& bindings) {
  if (result.buffer < 0) return {};
  const auto& [storage, shift] = bindings[result.buffer];
  TensorSpec spec = result.spec;
  spec.offset += shift / static_cast<std::int64_t>(size_of(spec.dtype));
  Tensor x = TensorImpl::make(storage, spec);
  TensorImpl::of(x).squashed_by = result.squashed_by;
  if (result.is_from_shard) storage->is_from_shard = true;
  AxisLabels labels = result.labels;
  for (std::size_t i = 0; i < labels.padded.size(); ++i)
    labels.padded[i].lengths = rebuild(result.lengths[i], bindings);
  return with_labels(std::move(x), std::move(labels));
}

std::optional<Shortcut> Shortcut::of(const Trace& trace, const Trace::Mark& mark, std::uint64_t variant) {
  const std::vector<Binding>& bindings = trace.bindings();
  Shortcut made;
  made.mark_ = mark;
  made.key_.assign(trace.key().data(), trace.key().data() + mark.words);
  made.numbers_.assign(trace.numbers().data(), trace.numbers().data() + mark.numbers);
  made.variant_ = variant;
  made.buffers_ = bindings.size();
  made.exchanges_.assign(trace.exchanges().begin() + static_cast<std::ptrdiff_t>(mark.exchanges),
                         trace.exchanges().end());

  std::vector<bool> is_described(bindings.size());
  for (const Tensor& x : trace.results()) {
    const std::optional<Result> result = describe(trace, x, is_described);
    if (!result) return std::nullopt;
    made.results_.push_back(*result);
  }
  for (const auto& [of, before] : trace.gradients()) {
    const std::shared_ptr<TensorImpl> impl = of.lock();
    if (impl == nullptr) continue;
    if (before.defined() || impl->grad.defined()) return std::nullopt;
    made.variables_.emplace_back(impl, impl->is_variable);
  }
  for (int i = 0; i < std::ssize(bindings); ++i) {
    const std::shared_ptr<Storage>& storage = bindings[i].storage;
    if (storage == nullptr) continue;
    Bound& bound = made.bound_.emplace_back(Bound{i, trace.writes_to(i)});
    if (trace.is_result(i)) {
      if (!is_described[i] && std::cmp_greater_equal(i, mark.buffers)) return std::nullopt;
      bound.result =
          Buffer{.device = storage->device(), .bytes = storage->bytes(), .owner = storage->owner()};
    } else if (std::cmp_greater_equal(i, mark.buffers)) {
      bound.external = storage;
      if (storage.use_count() == 1) bound.constant = storage;
    }
  }
  if (!mark.has_drawn) made.draws_ = trace.draws();
  return made;
}

std::optional<std::vector<Binding>> Shortcut::bind(const Trace& trace, const Trace::Mark& mark,
                                                   std::uint64_t variant) const {
  if (variant != variant_ || !std::ranges::equal(key_, trace.key()) || mark.graph != mark_.graph ||
      numbers_ != trace.numbers())
    return std::nullopt;
  if (draws_ && draws_->first.seed != take_process_draws(0).seed) return std::nullopt;
  for (const auto& [variable, is_variable] : variables_) {
    const std::shared_ptr<TensorImpl> impl = variable.lock();
    if (impl == nullptr || impl->is_variable != is_variable || impl->grad.defined()) return std::nullopt;
  }
  std::vector<Binding> bindings(buffers_);
  for (const Bound& bound : bound_) {
    if (std::cmp_less(bound.buffer, mark_.buffers)) continue;
    std::shared_ptr<Storage>& storage = bindings[bound.buffer].storage;
    if (bound.result) {
      const OwnerScope owner(bound.result->owner.layer, bound.result->owner.kind);
      storage = std::make_shared<Storage>(bound.result->device, bound.result->bytes);
      continue;
    }
    storage = bound.external.lock();
    if (storage == nullptr || !storage->has_memory() || trace.buffer_of(*storage) >= 0) return std::nullopt;
  }
  if (this_replica() != nullptr && !this_replica()->repeat(exchanges_)) return std::nullopt;
  return bindings;
}

void Shortcut::begin(Trace& trace, std::vector<Binding>& bindings) const {
  std::vector<bool> is_bound(buffers_);
  for (const Bound& bound : bound_) {
    const bool is_traced = std::cmp_less(bound.buffer, mark_.buffers);
    Binding& binding = bindings[bound.buffer];
    if (is_traced) binding = trace.bindings()[bound.buffer];
    // The function kept this result when the shortcut was made, but has dropped it in this call.
    if (binding.storage == nullptr && bound.result)
      binding.storage = std::make_shared<Storage>(bound.result->device, bound.result->bytes);
    const int writes = bound.writes - (is_traced ? trace.writes_to(bound.buffer) : 0);
    if (writes > 0) binding.storage->version += writes;
    is_bound[bound.buffer] = true;
  }
  trace.compute_other_results(is_bound);
  if (!draws_) return;
  const std::uint64_t position = take_process_draws(draws_->count).stream;
  std::memcpy(TensorImpl::of(draws_->position).data(), &position, sizeof(position));
}

Tensors Shortcut::results(const std::vector<Binding>& bindings) const {
  Tensors all;
  for (const Result& result : results_) all.push_back(rebuild(result, bindings));
  return all;
}

}  // namespace tare
