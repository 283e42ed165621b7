// What the stages that make batches share.
#pragma once

#include "pipeline/stage.h"

namespace tare::data {

/// Makes one batch of some samples.
using Collate = std::function<Element(std::span<const Element> samples, const Context& context)>;

/// `collate` for samples of a stream.
Element collated(const Collate& collate, std::span<const Element> samples, const Context& context);

/// Batches of consecutive samples. Without `collate` they are stacked.
Dataset batched(std::string_view call, const Dataset& source, std::int64_t size, bool drop_remainder,
                const Collate& collate = {});

}  // namespace tare::data
