// A Trainer's part of a checkpoint: its steps, history, callbacks and place in the data.
#pragma once

#include "training/trainer_state.h"

namespace tare::nn {

/// Custom steps must have listed theirs.
void require_optimizers(const TrainerState& trainer);

void save_trainer(TrainerState& trainer, const std::string& path);
void load_trainer(TrainerState& trainer, const std::string& path);

/// For the call of fit() that has `call` others before it. If the checkpoint is from that call, it loads it.
/// If from a later one, it returns how this one ended, and takes only the weights and the history until then.
std::optional<EndedCall> resume_trainer(TrainerState& trainer, const std::string& path, std::size_t call);

}  // namespace tare::nn
