// Helpers for the stages that select samples by position, such as shard() and split(). After a shuffle, those
// stages would select different samples in each epoch.
#pragma once

#include "pipeline/stage.h"

namespace tare::data {

/// Returns the last stage that reorders `data` in each epoch, or null.
const Stage* last_shuffle(const Dataset& data);

/// Returns `data` without its shuffle, so that the order is the same in every epoch and process. Returns
/// nullopt if any stage other than an indexed map() follows the shuffle, or if another shuffle precedes it.
std::optional<Dataset> without_shuffle(const Dataset& data);

/// Returns a check to call after each element of `source`. The check throws if random numbers have decided
/// which elements appear. With `by_values`, it also throws if random numbers have affected the values that a
/// filtering stage looks at.
std::function<void()> overlap_check(std::string_view call, const Stage& source, const Context& context,
                                    bool by_values);

/// The description of the shuffle stage that cache() adds.
inline constexpr std::string_view shuffle_of_cache = "shuffle of a cache";

}  // namespace tare::data
