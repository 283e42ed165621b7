#include "model/omissions.h"

#include <map>
#include <unordered_set>

#include "autograd/node.h"
#include "base/fail.h"
#include "model/state.h"
#include "replica/context.h"
#include "tensor/impl.h"
#include "tensor/tracer.h"

namespace tare::nn {
namespace {

/// Counts the Training scopes on all threads, because replicas inherit their mode from a scope on another
/// thread.
std::atomic<int> all_training_scopes = 0;

struct Noted {
  Label layer;
  std::int64_t backward_passes;
};
/// The recorded omissions, keyed by kind and layer id. The id is 0 outside any layer.
thread_local std::map<std::pair<Omission, std::uint64_t>, Noted> noted;

void add_ids(const ModuleState& module, std::unordered_set<std::uint64_t>& ids) {
  if (!ids.insert(module.id).second) return;
  for (const auto& [name, child] : module.children) add_ids(*child, ids);
}

[[noreturn]] void refuse(Omission omission, Label layer) {
  const std::string name = layer != nullptr ? *layer : "a layer";
  if (omission == Omission::training) {
    fail<ValueError>(
        "optimizer: {} ran in inference mode during this training step; put `nn::Training training;` before "
        "the forward pass. If inference mode is intended, freeze the layer or write `nn::Training "
        "training(false);`",
        name);
  }
  fail<ValueError>(
      "optimizer: {} called add_loss(), but nothing collected the term; put `nn::AddedLosses added;` before "
      "the forward pass, and add each of added.terms() to the loss",
      name);
}

/// Throws if a tensor's gradient is never used. Another optimizer may still use it in this step, so it is an
/// error only once a second backward pass has added to it.
void require_none_passed_over() {
  const BackwardLog& log = BackwardLog::own();
  for (const std::weak_ptr<TensorImpl>& reached : log.variables) {
    const std::shared_ptr<TensorImpl> variable = reached.lock();
    if (variable == nullptr || variable->passed_over_at < 0 || !variable->grad.defined()) continue;
    const std::int64_t earlier = variable->passed_over_at.exchange(log.passes);
    if (earlier != 0 && earlier != log.passes) refuse_untrained(*variable);
  }
}

}  // namespace

Training::Training(bool on) : was_active_(std::exchange(this_thread.training, on)) {
  ++this_call.training_scopes;
  ++all_training_scopes;
  forget_omissions(Omission::training);
}

Training::~Training() {
  --this_call.training_scopes;
  --all_training_scopes;
  this_thread.training = was_active_;
}

bool Training::active() { return this_thread.training; }

void note_write(const ParameterState& parameter, bool is_statistic) {
  const TrainerStep* step = this_call.trainer_step;
  if (step == nullptr) return;
  if (step->own.empty()) {
    ModuleState::of(step->model).for_each_parameter([&](const Parameter& each) {
      step->own.insert(&ParameterState::of(each));
    });
  }
  if (step->own.contains(&parameter)) return;
  if (is_statistic && !this_thread.grad) {
    fail<ValueError>(
        "{} is not part of the Trainer's model, but this step would change its '{}'; freeze the model that "
        "it belongs to (a teacher, for example), or register that model with add()",
        this_thread.owner.layer != nullptr ? *this_thread.owner.layer : "a layer", parameter.name);
  }
  step->note_unsaved_weights();
}

void note_omission(Omission omission) {
  if (!this_thread.grad || current_mode() == Mode::shapes_only) return;
  const ModuleState* layer = this_call.layer;
  noted.try_emplace({omission, layer != nullptr ? layer->id : 0},
                    Noted{this_thread.owner.layer, BackwardLog::own().passes});
}

void forget_omissions(Omission omission) {
  std::erase_if(noted, [&](const auto& entry) { return entry.first.first == omission; });
}

bool acts_as_in_training() {
  const bool is_stated = this_thread.training || (this_replica() != nullptr ? all_training_scopes.load()
                                                                            : this_call.training_scopes) > 0;
  if (!is_stated && !(this_call.layer != nullptr && this_call.layer->is_frozen))
    note_omission(Omission::training);
  return this_thread.training;
}

void require_no_omissions(const Module* model) {
  std::unordered_set<std::uint64_t> stepped{0};
  if (model != nullptr && !noted.empty()) add_ids(ModuleState::of(*model), stepped);
  std::optional<std::pair<Omission, Label>> found;
  std::erase_if(noted, [&](const auto& entry) {
    const auto [omission, id] = entry.first;
    if (model != nullptr && !stepped.contains(id)) return false;
    if (!found && entry.second.backward_passes < BackwardLog::own().passes)
      found = {omission, entry.second.layer};
    return true;
  });
  if (found) refuse(found->first, found->second);
  if (model != nullptr && !BackwardLog::own().keeps_all && UnusedOptimizer::count == 0)
    require_none_passed_over();
}

void require_penalties(const Module& model) {
  for (const auto& [name, parameter] : model.parameters()) {
    const ParameterState& state = ParameterState::of(parameter);
    if (!state.options.regularizer || state.has_given_penalty) continue;
    if (const Tensor value = existing_value(parameter); !value.defined() || !value.grad().defined()) continue;
    fail<ValueError>(
        "optimizer: '{}' has a regulariser, but the loss does not include its penalty; add each of "
        "model.penalties() to the loss before backward()",
        name);
  }
}

void refuse_untrained(const TensorImpl& variable) {
  const Label layer = variable.storage->owner().layer;
  fail<ValueError>(
      "a {} {} tensor{} gets a gradient, but no optimizer updates it, because it is not part of the model. "
      "To train it, register it with add_parameter(), or register its layer with add(). Otherwise freeze it, "
      "detach() it or call its clear_grad(). To differentiate with respect to an input, use "
      "x.detach().set_requires_grad()",
      variable.spec.dtype, variable.spec.shape, layer != nullptr ? " of " + *layer : "");
}

}  // namespace tare::nn
