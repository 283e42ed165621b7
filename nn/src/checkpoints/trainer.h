// A Trainer's part of a checkpoint: its steps, history, callbacks and place in the data.
#pragma once

#include "checkpoints/folder.h"
#include "progress/trainer_state.h"

namespace tare::nn {

/// Custom steps must have listed theirs.
void require_optimizers(const TrainerState& trainer);

void save_trainer(TrainerState& trainer, const std::string& path);
void load_trainer(TrainerState& trainer, const std::string& path);

/// For the call of fit() that has `call` others before it in `folder`. If the checkpoint at `path` is from
/// that call, it loads it. If from a later one, it restores the state with which this one ended, and returns
/// how. `identity` takes over the checkpoint that the call first started from.
std::optional<EndedCall> resume_trainer(TrainerState& trainer, const CheckpointFolder& folder,
                                        const std::string& path, std::size_t call, CallIdentity& identity);

}  // namespace tare::nn
