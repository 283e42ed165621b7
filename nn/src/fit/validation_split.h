#pragma once

#include <tare/core/fields.h>

namespace tare::nn {

/// Throws a ValueError if `targets` holds class labels, and the validation samples (from index `kept` on)
/// clearly have different classes from the training samples.
void require_fair_tail(const Fields& targets, std::int64_t kept);

}  // namespace tare::nn
