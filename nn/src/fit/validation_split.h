#pragma once

#include <tare/core/fields.h>

namespace tare::nn {

/// A ValueError if a field of `targets` holds class labels, and those from sample `kept` on are plainly not
/// of the same classes as the rest.
void require_fair_tail(const Fields& targets, std::int64_t kept);

}  // namespace tare::nn
