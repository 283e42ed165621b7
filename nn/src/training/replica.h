#pragma once

#include <tare/nn/strategy.h>

namespace tare::nn {

/// The replica whose work this thread is doing, inside Strategy::run(). Otherwise null.
const Replica* current_replica();

/// How many replicas share the batch that this thread has a part of.
int replica_count();

}  // namespace tare::nn
