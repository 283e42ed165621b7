// Identifies a data set across processes, so that a checkpoint is not resumed on the wrong data. A job may
// restart on another machine with copies of its files. The fingerprint therefore ignores paths, file times,
// seeds, batch sizes and small floating-point differences.
#pragma once

#include <tare/data/dataset.h>

namespace tare::data {

/// Computes a fingerprint from the sources' tensors and files, and from a few samples of the last
/// deterministic stages. It reads a bounded amount of data, and does not start an epoch. Checkpoints store
/// the result, so its definition must never change.
std::vector<double> fingerprint(const Dataset& data);
bool are_of_same_data(const std::vector<double>& first, const std::vector<double>& second);

}  // namespace tare::data
