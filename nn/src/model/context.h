// The thread-local context that tells layers, losses and optimizers about the code that is calling them.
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

/// Called with each module and its outputs when the module's call returns.
using CallObserver = std::function<void(ModuleState& module, const Fields& outputs)>;

/// Called with the prediction that a loss receives, and how the loss interprets it (as logits, for example).
using LossObserver = std::function<void(const Tensor& prediction, OutputKind kind)>;

/// Detects whether a step runs user code. Only such a step has to be traced again at every call.
struct UserCodeWatch {
  /// Thrown just before user code would run, if `stops` is set.
  struct Found {};

  bool stops = false;
  bool has_found = false;
};

/// Copies of the user's modules. An extra pass runs on these, so that it does not change the originals'
/// members.
using ModuleCopies = std::unordered_map<std::shared_ptr<ModuleReference>, std::shared_ptr<const Module>>;

/// The user's modules as they were when a step first called them. Every pass of the step starts from this
/// state, and only one pass changes the originals.
struct ModuleSnapshots {
  std::mutex mutex;
  ModuleCopies modules;
  std::atomic<bool> are_originals_used = false;
};

struct CallContext {
  const ModuleState* model = nullptr;  ///< The outermost module whose operator() is running.
  const ModuleState* layer = nullptr;  ///< The innermost such module.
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
  bool checks_finite = true;  ///< False in the steps of a Trainer with `check_finite` off.
};

[[gnu::tls_model("initial-exec")]] extern thread_local constinit CallContext this_call;

void note_user_code();

/// Returns whether this type of function object or module was defined by the library.
bool is_built_in(const std::type_info& function);
bool is_built_in(const Module& module);

}  // namespace tare::nn
