// What tells one data set from another in a later process, so that a checkpoint is not resumed on the wrong
// one. A job may be restarted on another machine, with its files copied there. So paths, times, seeds, batch
// sizes and the last bits of floating-point numbers play no part.
#pragma once

#include <tare/data/dataset.h>

namespace tare::data {

/// From the sources' tensors and files, and from a few samples of the last stages that give the same ones
/// twice. It reads a bounded amount, and starts no epoch. Checkpoints store it, so its meaning must never
/// change.
std::vector<double> fingerprint(const Dataset& data);
bool are_of_same_data(const std::vector<double>& first, const std::vector<double>& second);

}  // namespace tare::data
