// A hand-written training loop can omit something, such as nn::Training or a penalty, and still train, only
// worse. Every such loop calls the optimizer's step(), so that is where omissions are reported.
#pragma once

#include <tare/nn/module.h>

#include <atomic>
#include <functional>
#include <unordered_set>

#include "model/context.h"

namespace tare::nn {

enum class Omission : std::uint8_t {
  training,      ///< A layer ran in inference mode, because there was no nn::Training.
  added_losses,  ///< A layer's add_loss() found no nn::AddedLosses.
};

struct OptimizerState;

/// Links the Trainer step that is running on this thread to the optimizers and layers that it calls.
struct TrainerStep {
  const Module& model;
  bool has_penalties;
  std::function<void(const OptimizerState&)> note_step;
  std::function<void()> note_unsaved_weights;  ///< Called when the step writes weights outside its model.
  std::function<bool(const Tensor& loss)> stops_before_backward;
  /// The model's parameters, filled in on first use.
  mutable std::unordered_set<const ParameterState*> own = {};
};

/// Marks an optimizer that has not taken its first step. While any exists, an unused gradient is not an
/// error, because it may be meant for that optimizer.
struct UnusedOptimizer {
  UnusedOptimizer() { ++count; }
  ~UnusedOptimizer() { --count; }
  UnusedOptimizer(const UnusedOptimizer&) = delete;
  UnusedOptimizer& operator=(const UnusedOptimizer&) = delete;
  static inline std::atomic<int> count = 0;
};

/// Call this before writing to a parameter or a buffer. `is_statistic` is true for a layer's own update().
void note_write(const ParameterState& parameter, bool is_statistic);

/// Records an omission for the running layer. It becomes an error if a backward pass and an optimizer step on
/// that layer follow.
void note_omission(Omission omission);
void forget_omissions(Omission omission);

/// Returns Training::active(), and records an omission if no mode was set. For layers that depend on the
/// mode.
bool acts_as_in_training();

/// Throws a ValueError if the step has an omission. An optimizer calls this after reading its gradients.
/// `model` is null for a step on plain tensors.
void require_no_omissions(const Module* model);
/// Throws a ValueError if a regulariser of `model` is missing from the loss. Trainer's own step always
/// includes them.
void require_penalties(const Module& model);

/// Throws the error for a tensor that accumulates gradients although no optimizer updates it.
[[noreturn]] void refuse_untrained(const TensorImpl& variable);

}  // namespace tare::nn
