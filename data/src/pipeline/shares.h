// Note [Shares]
//
// Every rank runs the same pipeline with the same seeds, so all agree on what each batch holds without a
// word. The stage that makes batches then reads only the rank's samples of each. From an indexed source that
// is all there is to do. A stream's maps are deferred until it is known whose a sample is.
//
// A stage that looks into its elements needs all of them, so before it every rank does all the work.
#pragma once

#include "pipeline/stage.h"
#include "replica/ranks.h"
#include "tensor/axes.h"

namespace tare::data {

/// Views of the samples of `batch` that `shard` has.
Batch samples_of(const Batch& batch, const Shard& shard);
/// Those of this rank.
Batch share_of(const Batch& whole, const Ranks& ranks);

/// This rank's samples of each batch. All ranks call it, and take the chief's random state.
Dataset shares_of(const Dataset& batches, Ranks& ranks);

struct AlignedShare {
  Batch own;  ///< With sequences padded as in the whole batch.
  std::int64_t samples_of_all;
};
/// All ranks call it, for their shares of one batch.
AlignedShare aligned(const Batch& share, Ranks& ranks);

}  // namespace tare::data
