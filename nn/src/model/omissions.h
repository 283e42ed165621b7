// A loop of one's own can leave something out and still train, only worse. The optimizer's step, which every
// such loop reaches, refuses that.
#pragma once

#include <tare/nn/module.h>

#include <atomic>
#include <functional>
#include <unordered_set>

#include "model/context.h"

namespace tare::nn {

enum class Omission : std::uint8_t {
  training,      ///< A layer acted as in inference, as there was no nn::Training.
  added_losses,  ///< A layer's add_loss() found no nn::AddedLosses.
};

struct OptimizerState;

/// What a Trainer's step that is running on this thread tells optimizers and layers, and learns of them.
struct TrainerStep {
  const Module& model;
  bool has_penalties;
  std::function<void(const OptimizerState&)> note_step;
  std::function<void()> note_unsaved_weights;  ///< It writes some that are not its model's.
  std::function<bool(const Tensor& loss)> stops_before_backward;
  mutable std::unordered_set<const ParameterState*> own = {};  ///< Those of the model, once they are needed.
};

/// While one exists, a gradient that no optimizer has taken may be meant for an optimizer that has yet to
/// step.
struct UnusedOptimizer {
  UnusedOptimizer() { ++count; }
  ~UnusedOptimizer() { --count; }
  UnusedOptimizer(const UnusedOptimizer&) = delete;
  UnusedOptimizer& operator=(const UnusedOptimizer&) = delete;
  static inline std::atomic<int> count = 0;
};

/// Before a write to a parameter or a buffer. `is_statistic` is true for a layer's own update().
void note_write(const ParameterState& parameter, bool is_statistic);

/// For the layer that is running. It is an error once a backward pass and a step on that layer follow.
void note_omission(Omission omission);
void forget_omissions(Omission omission);

/// Training::active(), for the layers that depend on it.
bool acts_as_in_training();

/// For an optimizer's step, once it has read its gradients. `model` is null if the step is on plain tensors.
void require_no_omissions(const Module* model);
/// Whether the loss has had the regularisers of `model`, which Trainer's own loss always has.
void require_penalties(const Module& model);

/// The error for a tensor that collects gradients, although nothing trains it.
[[noreturn]] void refuse_untrained(const TensorImpl& variable);

}  // namespace tare::nn
