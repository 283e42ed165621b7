// The callbacks that set the learning rate.
#include "base/log.h"
#include "optimizers/optimizer_state.h"
#include "pipeline/stage.h"
#include "scoring/monitor.h"

namespace tare::nn {
namespace {

void require_constant_rate(std::string_view caller, const Optimizer& optimizer) {
  if (OptimizerState::of(optimizer).schedule)
    fail<ValueError>("{}: the optimizer's learning rate is a schedule, expected a number", caller);
}

}  // namespace

ReduceLROnPlateau::ReduceLROnPlateau(const ReduceLROnPlateauOptions& options)
    : Callback{"ReduceLROnPlateau"} {
  const Monitor monitor(name, options.monitor, options.mode, options.min_delta);
  if (!(options.factor > 0 && options.factor < 1))
    fail<ValueError>("{}: got a factor of {}, expected above 0 and below 1", name, options.factor);
  if (!(options.min_lr >= 0))
    fail<ValueError>("{}: got a min_lr of {}, expected at least 0", name, options.min_lr);
  data::require_at_least(name, "patience", options.patience, 0);
  data::require_at_least(name, "cooldown", options.cooldown, 0);
  on_fit_begin = [caller = name](Fit& fit) {
    require_constant_rate(caller, fit.optimizer());
    if (!fit.is_resumed()) fit.notes() = {};
  };
  on_epoch_end = [=](Fit& fit) {
    const double value = monitor.value(fit), rate = fit.optimizer().learning_rate();
    auto& numbers = fit.notes().numbers;
    double &waited = numbers["waited"], &cooling = numbers["cooling"];
    if (cooling > 0) --cooling;
    if (monitor.beats(value, monitor.best(fit))) {
      numbers["best"] = value;
      waited = 0;
    } else if (cooling == 0 && ++waited >= static_cast<double>(options.patience) && rate > options.min_lr) {
      fit.optimizer().set_learning_rate(std::max(rate * options.factor, options.min_lr));
      write_log(LogLevel::info, text("Reduced the learning rate to {:.4g}", fit.optimizer().learning_rate()));
      cooling = static_cast<double>(options.cooldown);
      waited = 0;
    }
  };
}

LearningRateScheduler::LearningRateScheduler(const std::function<double(std::int64_t, double)>& schedule)
    : Callback{"LearningRateScheduler"} {
  if (!schedule) fail<ValueError>("{}: got an empty function", name);
  on_fit_begin = [caller = name](Fit& fit) { require_constant_rate(caller, fit.optimizer()); };
  on_epoch_begin = [schedule](Fit& fit) {
    fit.optimizer().set_learning_rate(schedule(fit.epochs(), fit.optimizer().learning_rate()));
  };
}

}  // namespace tare::nn
