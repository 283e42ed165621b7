// A loop of one's own that forgets nn::Training would train without dropout and batch statistics, and in
// silence.
#pragma once

namespace tare::nn {

/// Training::active(), for the layers that depend on it.
bool acts_as_in_training();
/// For an optimizer's step. It warns once.
void warn_if_training_was_forgotten();

}  // namespace tare::nn
