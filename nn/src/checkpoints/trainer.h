// A Trainer's part of a checkpoint: its steps, history, callbacks and place in the data.
#pragma once

#include "checkpoints/folder.h"
#include "progress/trainer_state.h"

namespace tare::nn {

/// Throws a ValueError if a custom step changes state that a checkpoint would miss, such as an unlisted
/// optimizer.
void require_optimizers(const TrainerState& trainer);

void save_trainer(TrainerState& trainer, const std::string& path);
void load_trainer(TrainerState& trainer, const std::string& path);

/// Resumes a call of fit() that has `call` earlier calls in `folder`. If the checkpoint at `path` is from
/// this call, it is loaded. If it is from a later call, this restores the state with which this call ended,
/// and returns how it ended. Sets `identity.loaded_checkpoint` to the checkpoint that the call originally
/// started from.
std::optional<EndedCall> resume_trainer(TrainerState& trainer, const CheckpointFolder& folder,
                                        const std::string& path, std::size_t call, CallIdentity& identity);

}  // namespace tare::nn
