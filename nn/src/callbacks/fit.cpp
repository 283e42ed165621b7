// Fit, a callback's view of the running call of fit().
#include <tare/core/runtime.h>

#include "base/fail.h"
#include "checkpoints/trainer.h"
#include "common/versions.h"
#include "fit/fit_call.h"
#include "model/state.h"
#include "optimizers/optimizer_state.h"

namespace tare::nn {
namespace {

void add_devices(Hyperparameters& all, const std::vector<Device>& devices) {
  std::string list;
  for (const Device device : devices) list += text("{}{}", list.empty() ? "" : ", ", device);
  all.insert({{"devices", list}, {"device_name", device_info(devices[0]).name}, {"threads", thread_count()}});
  std::vector<Version> versions = library_versions();
  if (!devices[0].is_cpu()) std::ranges::copy(gpus().driver->versions(), std::back_inserter(versions));
  for (const Version& version : versions) all.emplace("version/" + version.of, version.number);
}

}  // namespace

const Module& Fit::model() const { return *call_.trainer_.model; }
const History& Fit::history() const { return call_.trainer_.history; }
std::int64_t Fit::steps() const { return call_.trainer_.steps->steps_done(); }
bool Fit::is_resumed() const { return call_.is_resumed_; }
bool Fit::is_chief() const { return call_.ranks().is_chief(); }
Notes& Fit::notes() { return call_.trainer_.notes[key_]; }
void Fit::stop() { call_.place().is_stopped = true; }
void Fit::save_checkpoint(const std::string& path) const { save_trainer(call_.trainer_, path); }

const Optimizer& Fit::optimizer() const {
  if (call_.trainer_.optimizers.empty())
    fail<ValueError>("a callback needs the optimizer; list it in CustomSteps::optimizers");
  return call_.trainer_.optimizers[0];
}

Scores Fit::scores() const {
  if (call_.place().epoch) return call_.trainer_.steps->scores(StepKind::train);
  return history().epochs.empty() ? Scores() : history().epochs.back();
}

Scores Fit::recent_scores() {
  struct Asked {
    std::int64_t epoch = -1;
    std::vector<Steps::Total> totals;
  };
  if (!call_.place().epoch) return {};
  auto& asked = local<Asked>();
  if (std::exchange(asked.epoch, epochs()) != epochs()) asked.totals.clear();
  return call_.trainer_.steps->scores_since(asked.totals);
}

Hyperparameters Fit::hyperparameters() const {
  const TrainerState& trainer = call_.trainer_;
  Hyperparameters all = trainer.settings;
  ModuleState::of(model()).learn_type(model());
  std::int64_t parameters = 0;
  for (const auto& [name, parameter] : model().parameters())
    parameters += parameter.is_built() ? parameter.shape().elements() : 0;
  all.insert({{"model", ModuleState::of(model()).description()},
              {"parameters", parameters},
              {"batch_size", data::Stage::of(call_.batches_).extent.batch_size}});
  for (std::size_t i = 0; i < trainer.optimizers.size(); ++i) {
    for (const auto& [name, value] : OptimizerState::of(trainer.optimizers[i]).hyperparameters())
      all.emplace(i == 0 ? name : text("{}_{}", name, i + 1), value);
  }
  if (trainer.ranks().are_several()) all.emplace("ranks", trainer.ranks().count());
  add_devices(all, trainer.strategy.devices());
  return all;
}

}  // namespace tare::nn
