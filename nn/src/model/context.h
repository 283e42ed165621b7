// What layers, losses and optimizers know of the code that is calling them on this thread.
#pragma once

#include <tare/nn/module.h>

#include <atomic>
#include <mutex>
#include <unordered_map>

namespace tare::nn {

class AddedLosses;
class PendingWrites;
struct StatePolicy;
struct TrainerStep;
enum class OutputKind : std::uint8_t;

/// It hears of each module as its call returns.
using CallObserver = std::function<void(ModuleState& module, const Fields& outputs)>;

/// It hears of the prediction that each loss gets, and of what the loss takes that for.
using LossObserver = std::function<void(const Tensor& prediction, OutputKind kind)>;

/// Finds out whether a step runs any code but the library's. Only then must it be traced at every call.
struct UserCodeWatch {
  /// Thrown before that code runs, if `stops` is set.
  struct Found {};

  bool stops = false;
  bool has_found = false;
};

/// The copies of the user's modules on which a pass runs that must not change their members.
using ModuleCopies = std::unordered_map<std::shared_ptr<ModuleReference>, std::shared_ptr<const Module>>;

/// The user's modules as a step first met them. However many passes the step takes, each starts from these,
/// and only one changes the originals.
struct ModuleSnapshots {
  std::mutex mutex;
  ModuleCopies modules;
  std::atomic<bool> are_originals_used = false;
};

struct CallContext {
  const ModuleState* model = nullptr;  ///< The outermost module whose operator() is running.
  const ModuleState* layer = nullptr;  ///< The innermost.
  const CallObserver* observer = nullptr;
  UserCodeWatch* user_code = nullptr;
  ModuleCopies* copies = nullptr;
  ModuleSnapshots* snapshots = nullptr;

  const TrainerStep* trainer_step = nullptr;
  const StatePolicy* state_policy = nullptr;
  PendingWrites* pending_writes = nullptr;
  AddedLosses* added_losses = nullptr;
  const LossObserver* loss_observer = nullptr;
  int training_scopes = 0;
  bool checks_finite = true;  ///< Off in the steps of a Trainer whose `check_finite` is.
};

[[gnu::tls_model("initial-exec")]] extern thread_local constinit CallContext this_call;

void note_user_code();

/// Whether this type of function object is the library's.
bool is_built_in(const std::type_info& function);
bool is_built_in(const Module& module);

}  // namespace tare::nn
