// Helpers that the batching stages share.
#pragma once

#include "pipeline/stage.h"

namespace tare::data {

/// A function that combines samples into one batch.
using Collate = std::function<Element(std::span<const Element> samples, const Context& context)>;

/// Calls `collate` on samples from a stream, and records a hash of their origins in Element::members.
Element collated(const Collate& collate, std::span<const Element> samples, const Context& context);

/// Returns a data set of batches of consecutive samples. Without `collate`, the samples are stacked.
Dataset batched(std::string_view call, const Dataset& source, std::int64_t size, bool drop_remainder,
                const Collate& collate = {});

}  // namespace tare::data
