// Note [Shares]
//
// Every rank runs the same pipeline with the same seeds, so the ranks agree on the contents of each batch
// without communicating. The batching stage then reads only this rank's samples of each batch, its share. For
// an indexed source, nothing else is needed. For a stream, the map() calls are deferred until the batching
// stage knows which rank owns each sample.
//
// A stage that inspects its elements, such as filter(), needs all of them. Every rank therefore does all the
// work up to such a stage.
#pragma once

#include "pipeline/stage.h"
#include "replica/ranks.h"
#include "tensor/axes.h"

namespace tare::data {

/// Returns views of the samples of `batch` that belong to `shard`.
Batch samples_of(const Batch& batch, const Shard& shard);
/// Returns views of this rank's samples of `whole`.
Batch share_of(const Batch& whole, const Ranks& ranks);

/// Returns a data set of this rank's share of each batch. All ranks must call it, and they adopt rank 0's
/// random state.
Dataset shares_of(const Dataset& batches, Ranks& ranks);

struct AlignedShare {
  Batch own;  ///< This rank's share, with sequences padded to the width of the whole batch.
  std::int64_t samples_of_all;
};
/// Pads the ranks' shares of one batch to a common width, and counts their samples. All ranks must call it.
AlignedShare aligned(const Batch& share, Ranks& ranks);

}  // namespace tare::data
