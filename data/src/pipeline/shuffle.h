// For stages that choose samples by their position. After a shuffle they would choose others in each epoch.
#pragma once

#include "pipeline/stage.h"

namespace tare::data {

/// The last stage that gives `data` another order in each epoch, if any.
const Stage* last_shuffle(const Dataset& data);

/// The samples of `data` in an order that is the same in every epoch and process. Nothing if more than maps
/// follow its shuffle, or if another comes before that.
std::optional<Dataset> without_shuffle(const Dataset& data);

/// A function to call after each element of `source`. It throws if chance has decided which elements come.
/// With `by_values`, that includes chance in the values that a later stage chooses by.
std::function<void()> overlap_check(std::string_view call, const Stage& source, const Context& context,
                                    bool by_values);

/// Of the shuffle that cache() adds.
inline constexpr std::string_view shuffle_of_cache = "shuffle of a cache";

}  // namespace tare::data
