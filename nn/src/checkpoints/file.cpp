#include "checkpoints/file.h"

#include <unordered_set>

#include "files/checksum.h"
#include "files/host_tensor.h"
#include "random/keys.h"
#include "replica/context.h"
#include "tensor/impl.h"
#include "text/printable.h"

namespace tare::nn {
namespace {

std::string slot_name(int slot, const std::string& parameter) { return text("slot{}.{}", slot, parameter); }

bool is_live(const OptimizerState::Slots& own) {
  return !TensorImpl::of(own.parameter).storage->is_released();
}

bool is_live(const OptimizerState::TableSlots& own) {
  return !(own.tables.empty() ? own.table : own.tables[0])->is_released();
}

/// If `name` is the name of an optimizer slot, returns the name of that slot's parameter.
std::optional<std::string> parameter_served_by(const std::string& name) {
  const std::size_t slot =
      name.starts_with("optimizer.") ? name.find('.', std::size("optimizer")) : name.npos;
  const std::size_t dot =
      slot != name.npos && name.compare(slot, 5, ".slot") == 0 ? name.find('.', slot + 1) : name.npos;
  return dot != name.npos ? std::optional(name.substr(dot + 1)) : std::nullopt;
}

std::vector<TensorInPieces> slots_in_pieces(const OptimizerState::Slots& own, int slots) {
  std::vector<TensorInPieces> all;
  const std::int64_t elements = own.parameter.elements();
  for (int slot = 0; own.has_values() && slot < slots; ++slot) {
    all.push_back(
        {{"", own.parameter.dtype(), own.parameter.shape()}, {}, own.placement().holders.are_ranks()});
    for (std::int64_t first = 0; first < elements; first += SpreadSlots::chunk)
      all.back().pieces.emplace_back(
          [=] { return own.read(slot, first, std::min(SpreadSlots::chunk, elements - first)); });
  }
  return all;
}

void put_optimizer(const StateDict& dict, OptimizerState& state, const Module& model) {
  const std::lock_guard lock(state.mutex);
  dict.put("rule", state.rule_name());
  dict.put("steps", std::vector{state.clocks.empty() ? 0 : state.clocks[0].steps_done.item<std::int64_t>()});
  dict.put("initial_learning_rate", std::vector{state.initial_rate});
  if (!state.schedule) dict.put("learning_rate", std::vector{state.constant_rate});

  auto left = std::ranges::count_if(state.slots, [](const auto& entry) { return is_live(entry.second); });
  left += std::ranges::count_if(state.table_slots, [](const auto& entry) { return is_live(entry.second); });
  const auto put = [&](const std::string& name, const Tensor& updates_done, const auto& slots) {
    --left;
    if (updates_done.defined()) dict.put("updates." + name, updates_done);
    for (int slot = 0; slot < std::ssize(slots); ++slot) dict.put(slot_name(slot, name), slots[slot]);
  };
  for (const auto& [name, parameter] : model.parameters()) {
    const auto sharded = state.table_slots.find(table_of(parameter).get());
    if (sharded != state.table_slots.end() && is_live(sharded->second))
      put(name, sharded->second.updates_done, sharded->second.tables);
    const auto found = state.slots.find(TensorImpl::identity(existing_value(parameter)));
    if (found != state.slots.end())
      put(name, found->second.updates_done, slots_in_pieces(found->second, state.rule.slots()));
  }
  if (left > 0) {
    fail<ValueError>(
        "save_checkpoint: an optimizer has updated {} tensors that are not in the model, and would be lost; "
        "put everything that is trained into one module",
        left);
  }
}

/// Loads optimizer state in two phases, like StagedWeights. The constructor allocates all state with its
/// usual initial values, and commit() overwrites them.
class StagedOptimizer {
 public:
  StagedOptimizer(const StateDict& dict, OptimizerState& state, const Module& model,
                  const StagedWeights& weights, std::optional<bool> has_changed_rate,
                  const std::optional<StateUsers>& users)
      : state_(state), steps_(dict.integers("steps", 1)[0]) {
    if (const std::string rule = dict.words("rule"); rule != state.rule_name()) {
      fail<ValueError>(
          "{} is from training with {}, not {}; use the same optimizer, or load only the weights with "
          "nn::load()",
          dict.path(), data::printable(rule), state.rule_name());
    }
    if (dict.has("learning_rate")) rate_ = dict.numbers("learning_rate", 1)[0];
    if (!(rate_.value_or(0) >= 0 && std::isfinite(rate_.value_or(0)))) dict.refuse("learning_rate");
    if (!rate_ && !state.schedule) {
      fail<ValueError>(
          "{} is from training with a learning-rate schedule, but the optimizer has a constant rate; give "
          "the optimizer the same schedule",
          dict.path());
    }
    if (!has_changed_rate && dict.has("initial_learning_rate"))
      has_changed_rate = dict.numbers("initial_learning_rate", 1)[0] != state.initial_rate;
    if (has_changed_rate.value_or(false)) rate_.reset();

    for (const auto& [name, parameter] : model.parameters()) {
      if (const auto& table = table_of(parameter)) stage(dict, name, table, weights.device());
      const Tensor value = weights.destination(parameter);
      if (!value.defined()) continue;
      if (steps_ > 0) state.clock_on(value.device());
      if (!dict.has(slot_name(0, name))) continue;
      const auto known = state.slots.find(TensorImpl::identity(value));
      const bool stays = known != state.slots.end() && known->second.has_values();
      const OptimizerState::Slots& own =
          state.slots_for(value, stays   ? known->second.placement()
                                 : users ? state.placement_for(value, users->holders, users->policy)
                                         : Placement());
      restored_.insert(&own);
      if (own.updates_done.defined())
        copies_.emplace_back(own.updates_done, dict.tensor("updates." + name, int64, {}));
      for (int slot = 0; slot < state.rule.slots(); ++slot)
        reads_.push_back({&own, slot, &dict.unread(slot_name(slot, name), value)});
    }
    const auto is_on_ranks = [](const auto& entry) { return entry.second.placement().holders.are_ranks(); };
    if (state.rule.slots() > 0 && std::ranges::any_of(state.slots, is_on_ranks))
      Ranks::of_job().meet("loading sharded optimizer state, which takes all ranks");
  }

  void commit() const {
    if (rate_) state_.set_rate(*rate_);
    for (const OptimizerState::Clock& clock : state_.clocks) clock.steps_done.fill(steps_);
    for (const auto& [target, value] : copies_) target.copy_from(value);
    const std::vector<std::shared_ptr<Offloader>> offloaders = state_.offloaders();
    std::ranges::for_each(offloaders, &Offloader::forget_loss);
    try {
      write_slots();
    } catch (const FileError& error) {
      for (const auto& each : offloaders) each->mark_lost(error.what());
      throw;
    }
    for (auto& [table, own] : state_.table_slots) {
      std::ranges::for_each(own.tables,
                            &ShardedTable::release);  // The slots start afresh, unless the file has them.
      if (!tables_.contains(table)) continue;
      own.tables = tables_.at(table);
      for (const auto& slot : own.tables) own.table->add_follower(slot);
    }
  }

 private:
  struct Read {
    const OptimizerState::Slots* to;
    int slot;
    const Extras::Unread* from;
  };

  void write_slots() const {
    for (const Read& read : reads_) {
      if (read.to->spread == nullptr) {
        read.from->read_into(read.to->tensors[read.slot], 0);
        continue;
      }
      read.to->spread->load(read.slot, [&](std::int64_t first, std::int64_t count) {
        Tensor values = empty({count}, {read.to->parameter.dtype(), Device::cpu()});
        read.from->read_into(values, first);
        return values;
      });
    }
    const auto initial = [&](std::int64_t /*first*/, std::int64_t count) {
      return full({count}, state_.initial_slot_value, {float64, Device::cpu()});
    };
    for (const auto& [identity, own] : state_.slots) {
      if (restored_.contains(&own) || !is_live(own)) continue;
      if (own.updates_done.defined()) own.updates_done.fill(0);
      for (const Tensor& slot : own.tensors) slot.fill(state_.initial_slot_value);
      for (int slot = 0; own.spread != nullptr && slot < state_.rule.slots(); ++slot)
        own.spread->load(slot, initial);
    }
  }

  void stage(const StateDict& dict, const std::string& name, const std::shared_ptr<ShardedTable>& table,
             Device device) {
    if (steps_ > 0) state_.clock_on(device);
    if (!dict.has(slot_name(0, name))) return;
    if (const Tensor& updates_done = state_.slots_for(table, device).updates_done; updates_done.defined())
      copies_.emplace_back(updates_done, dict.tensor("updates." + name, int64, {}));
    for (int slot = 0; slot < state_.rule.slots(); ++slot)
      tables_[table.get()].push_back(dict.table(slot_name(slot, name)));
  }

  OptimizerState& state_;
  std::int64_t steps_;
  std::optional<double> rate_;
  std::vector<std::pair<Tensor, Tensor>> copies_;
  std::vector<Read> reads_;
  std::unordered_set<const OptimizerState::Slots*> restored_;
  std::map<const ShardedTable*, std::vector<std::shared_ptr<ShardedTable>>> tables_;
};

/// After a failure, drops the optimizer state of staged values that the model did not adopt.
void drop_orphans(OptimizerState& state, const Module& model, const StagedWeights& weights) {
  for (const auto& [name, parameter] : model.parameters()) {
    if (!existing_value(parameter).is(weights.destination(parameter)))
      state.slots.erase(TensorImpl::identity(weights.destination(parameter)));
  }
}

/// Returns the saved state of each stateful layer. A state is undefined if the layer had none when it was
/// saved.
std::map<ModuleState*, Tensor> carried_states(const StateDict& dict, const Module& model, Device device) {
  std::map<ModuleState*, Tensor> states;
  for_each_module(ModuleState::of(model), [&](const std::string& name, ModuleState& module) {
    if (module.carried_state == nullptr) return;
    Tensor& state = states[&module];
    if (!dict.has("state." + name)) return;
    const Tensor saved = dict.tensor("state." + name);
    if (saved.rank() != 3 || !is_floating(saved.dtype())) dict.refuse("state." + name);
    const OwnerScope owner(module.label(), memory::Kind::parameter);
    const DType dtype = module.parameters.front().parameter.dtype();
    state = empty(saved.shape(), {dtype, device}).copy_from(saved.to(dtype));
  });
  return states;
}

void require_outside_replicas(std::string_view call) {
  if (this_replica() != nullptr)
    fail<ValueError>("{}: a replica cannot call this; call it outside the replicas, before or after run()",
                     call);
}

WeightsReader& as_checkpoint(WeightsReader& file) {
  require_outside_replicas("load_checkpoint");
  if (!file.header().is_checkpoint)
    fail<FileError>("{}: this is not a checkpoint; if it holds weights, nn::load() reads them", file.path());
  return file;
}

}  // namespace

void write_checkpoint(const std::string& path, const Module& model, const std::vector<Optimizer>& optimizers,
                      const std::function<void(const StateDict&)>& add) {
  const FileWork work("saves a checkpoint");
  require_outside_replicas("save_checkpoint");
  Extras extras;
  const StateDict dict(extras, path);
  for (std::size_t i = 0; i < optimizers.size(); ++i)
    put_optimizer(dict.within(text("optimizer.{}", i)), OptimizerState::of(optimizers[i]), model);
  const RandomKey next = take_process_draws(0);
  dict.put("random",
           std::vector{static_cast<std::int64_t>(next.seed), static_cast<std::int64_t>(next.stream)});
  for_each_module(ModuleState::of(model), [&](const std::string& name, ModuleState& module) {
    const Tensor state = module.carried_state != nullptr ? module.carried_state->get() : Tensor();
    if (state.defined()) dict.put("state." + name, state);
  });
  add(dict);
  write_weights(model, path, {}, &extras);
}

OpenCheckpoint::OpenCheckpoint(const std::string& path, const Module& model, std::optional<Device> device)
    : model_(model), file_(path), weights_(model, as_checkpoint(file_), {.device = device}) {
  std::map<std::string, std::shared_ptr<ShardedTable>> tables;
  for (const auto& [name, parameter] : model.parameters()) tables[name] = table_of(parameter);

  for (std::size_t i = 0; i < file_.header().extents.size(); ++i) {
    const TensorInfo& tensor = file_.header().info.tensors[i];
    if (!tensor.name.starts_with(reserved_prefix)) continue;
    const std::string name = tensor.name.substr(reserved_prefix.size());
    const std::optional<std::string> parameter = parameter_served_by(name);
    const std::shared_ptr<ShardedTable> like = parameter ? tables[*parameter] : nullptr;
    if (like != nullptr && tensor.shape == like->shape() && is_floating(tensor.dtype)) {
      extras_.tables[name] = std::make_shared<ShardedTable>(
          like->shape(), like->dtype(), memory::Kind::optimizer_state, read_table(file_, i, *like));
    } else if (parameter) {
      extras_.unread[name] = {
          tensor, [this, i](const Tensor& target, std::int64_t first) { file_.read_into(i, target, first); }};
    } else {
      extras_.tensors[name] = file_.read(i);
    }
  }
}

std::int64_t OpenCheckpoint::id() const {
  return std::int64_t{1} + crc32_of(data::memory_of(extras_.tensors.at("checksums")));
}

void OpenCheckpoint::restore(const std::vector<Optimizer>& optimizers, const std::vector<bool>& changed_rates,
                             const std::optional<StateUsers>& users) {
  std::size_t count = 0;
  while (dict().has(text("optimizer.{}.rule", count))) ++count;
  if (count != optimizers.size())
    fail<ValueError>("{} has {} optimizers, but {} were given", file_.path(), count, optimizers.size());
  const std::vector<std::int64_t> random = dict().integers("random", 2);

  const auto states = carried_states(dict(), model_, weights_.device());

  std::vector<std::unique_lock<std::recursive_mutex>> locks;
  std::vector<StagedOptimizer> staged;
  for (const Optimizer& optimizer : optimizers) locks.emplace_back(OptimizerState::of(optimizer).mutex);
  try {
    for (std::size_t i = 0; i < count; ++i)
      staged.emplace_back(
          dict().within(text("optimizer.{}", i)), OptimizerState::of(optimizers[i]), model_, weights_,
          i < changed_rates.size() ? std::optional<bool>(changed_rates[i]) : std::nullopt, users);
  } catch (...) {
    for (const Optimizer& optimizer : optimizers)
      drop_orphans(OptimizerState::of(optimizer), model_, weights_);
    throw;
  }
  weights_.commit();
  for (const auto& [module, state] : states) module->set_carried_state(state);
  std::ranges::for_each(staged, &StagedOptimizer::commit);
  set_process_stream({static_cast<std::uint64_t>(random[0]), static_cast<std::uint64_t>(random[1])});
}

void save_checkpoint(const Module& model, const std::vector<Optimizer>& optimizers, const std::string& path,
                     const Notes& notes) {
  write_checkpoint(path, model, optimizers, [&](const StateDict& dict) { dict.within("notes").put(notes); });
}

Notes load_checkpoint(const Module& model, const std::vector<Optimizer>& optimizers,
                      const std::string& path) {
  OpenCheckpoint checkpoint(path, model, std::nullopt);
  Notes notes = checkpoint.dict().within("notes").notes();
  checkpoint.restore(optimizers);
  return notes;
}

}  // namespace tare::nn
