// EarlyStopping and ModelCheckpoint, the callbacks that keep the best weights.
#include "base/fail.h"
#include "base/log.h"
#include "model/quantized.h"
#include "pipeline/stage.h"
#include "scoring/monitor.h"
#include "weights/file.h"

namespace tare::nn {
namespace {

std::map<std::string, Tensor> copy_of_weights(const Module& model) {
  const FileWork work("copies weights");
  std::map<std::string, Tensor> copies;
  for (const auto& [name, parameter] : ModuleState::of(model).all_parameters()) {
    if (const auto& table = table_of(parameter)) copies[name] = table->read_all();
    const Tensor value = existing_value(parameter);
    if (!value.defined()) continue;
    copies[name] = is_quantized(value)
                       ? value_on_host(parameter)
                       : empty(value.shape(), {value.dtype(), Device::cpu()}).copy_from(value.detach());
  }
  return copies;
}

void restore_weights(const Module& model, const std::map<std::string, Tensor>& copies) {
  for (const auto& [name, parameter] : ModuleState::of(model).all_parameters()) {
    if (copies.contains(name)) assign(parameter, copies.at(name));
  }
}

std::string for_epoch(std::string path, std::int64_t epoch) {
  constexpr std::string_view mark = "{epoch}";
  for (std::size_t at = 0; (at = path.find(mark, at)) != std::string::npos;)
    path.replace(at, mark.size(), std::to_string(epoch));
  return path;
}

}  // namespace

EarlyStopping::EarlyStopping(const EarlyStoppingOptions& options) : Callback{"EarlyStopping"} {
  const Monitor monitor(name, options.monitor, options.mode, options.min_delta);
  data::require_at_least(name, "patience", options.patience, 0);
  on_fit_begin = [](Fit& fit) {
    if (!fit.is_resumed()) fit.notes() = {};
  };
  on_epoch_end = [=](Fit& fit) {
    const double value = monitor.value(fit);
    if (fit.epochs() <= options.start_from_epoch) return;
    Notes& notes = fit.notes();
    double& waited = ++notes.numbers["waited"];
    if (monitor.beats(value, monitor.best(fit))) {
      if (options.restore_best_weights) notes.tensors = copy_of_weights(fit.model());
      notes.numbers["best"] = value;
      notes.numbers["best_epoch"] = static_cast<double>(fit.epochs());
      if (!options.baseline || monitor.beats(value, *options.baseline)) waited = 0;
    } else if (waited >= static_cast<double>(options.patience) && fit.epochs() > 1) {
      write_log(LogLevel::info, text("Stopping, as {} has not improved for {} epoch{}", monitor.name(),
                                     waited, waited == 1 ? "" : "s"));
      fit.stop();
    }
  };
  on_fit_end = [monitor](Fit& fit) {
    Notes& notes = fit.notes();
    if (notes.tensors.empty() || fit.history().ending == Ending::interrupted) return;
    restore_weights(fit.model(), std::exchange(notes.tensors, {}));
    write_log(LogLevel::info, text("Restored the weights of epoch {}, with {} {:#.4g}",
                                   notes.numbers["best_epoch"], monitor.name(), monitor.best(fit)));
  };
}

ModelCheckpoint::ModelCheckpoint(const std::string& path, const ModelCheckpointOptions& options)
    : Callback{"ModelCheckpoint"} {
  if (path.empty()) fail<ValueError>("ModelCheckpoint: got an empty path");
  if (for_epoch(path, 1).find('{') != std::string::npos)
    fail<ValueError>("ModelCheckpoint: got the path '{}', but {{epoch}} is the only supported placeholder",
                     path);
  const Monitor monitor(name, options.monitor, options.mode);
  on_fit_begin = [path](Fit& fit) {
    if (std::exchange(fit.notes().texts["path"], path) != path) fit.notes().numbers.clear();
  };
  on_epoch_end = [=](Fit& fit) {
    const double value = options.save_best_only ? monitor.value(fit) : 0;
    const std::optional<double> threshold = options.initial_value_threshold;
    if (options.save_best_only &&
        !(monitor.beats(value, monitor.best(fit)) && (!threshold || monitor.beats(value, *threshold)))) {
      return;
    }
    const std::filesystem::path file = for_epoch(path, fit.epochs());
    const std::string folder = file.has_parent_path() ? file.parent_path() : ".";
    if (fit.is_chief()) make_folder(folder);
    // The checkpoint must record itself as the best, but the note is undone if writing fails.
    const Notes before = fit.notes();
    if (options.save_best_only) fit.notes().numbers["best"] = value;
    try {
      options.save_weights_only ? save(fit.model(), file) : fit.save_checkpoint(file);
    } catch (...) {
      fit.notes() = before;
      throw;
    }
  };
}

}  // namespace tare::nn
