// Tracks how far a call of fit() has come in its data, so that the call can be resumed.
#pragma once

#include "progress/progress.h"
#include "progress/signals.h"
#include "step/steps.h"

namespace tare::nn {

struct Place {
  struct Epoch {
    std::int64_t steps = 0, samples = 0;
    std::int64_t steps_of_trainer = 0;  ///< The Trainer's step count at this point, if no step was skipped.
    /// The end position of each pass over the data that finished within this epoch.
    std::vector<data::Position> passes = {};
  };

  std::int64_t first_epoch = 0;  ///< The number of epochs from earlier calls.
  std::int64_t steps = 0;
  bool is_stopped = false;
  std::optional<Epoch> epoch = {};                 ///< The epoch in progress.
  std::optional<data::Position> next = {};         ///< The next batch in the current pass.
  std::vector<std::int64_t> frozen_at_start = {};  ///< The result of frozen_parts().
  /// While on_epoch_end callbacks are running, the index of the next one. Checkpoints do not store it.
  std::optional<std::size_t> next_callback = {};
};

/// The properties of the data that a Place depends on, in a form that a checkpoint can store.
struct DataMark {
  std::vector<std::int64_t> extent = {};
  /// For each random stage, its seed and the number of epochs that it has begun.
  std::vector<std::int64_t> training = {}, validation = {};
};

/// Identifies a call of fit(), so that its checkpoint is not resumed by a different program.
struct CallIdentity {
  std::string model, loss;
  std::vector<double> data;            ///< The data's fingerprint().
  std::vector<double> learning_rates;  ///< For each optimizer, before callbacks or checkpoints change it.
  std::int64_t loaded_checkpoint = 0;  ///< The id of a checkpoint that the program had just loaded, or 0.
};

/// The progress of one call of fit(). If the call throws or is interrupted, the next call continues from
/// this. It holds no threads and no batches.
struct Run {
  struct Request {
    data::Dataset data;
    std::optional<data::Dataset> validation;
    std::optional<std::int64_t> batch_size, steps_per_epoch, max_steps;
    std::int64_t epochs;
  };

  /// Continues where `unfinished` stopped. Returns false, and changes nothing, if that run used different
  /// data or batches.
  bool take_over_from(const Run& unfinished);
  DataMark mark() const;
  /// Restores the data's random state. Returns false if `earlier` is from different data.
  bool return_to(const DataMark& earlier) const;

  Request request;
  Place place;
  std::optional<CallIdentity> identity = {};  ///< Set if the call has a checkpoint folder.
};

/// Reads the batches of a Run, and runs a step on each.
class Feed {
 public:
  Feed(Run& run, Steps& steps, data::Dataset batches, StallWatch& stalls)
      : place_(run.place),
        length_(run.request.steps_per_epoch),
        steps_(steps),
        batches_(std::move(batches)),
        stalls_(stalls) {}

  /// Begins an epoch. If one is open, rewinds to its first step that was not committed.
  const Place::Epoch& open_epoch();
  /// Returns the next batch, or null at the end of the epoch.
  const data::Batch* next_batch();
  /// Runs a training step, and returns the size of the whole batch.
  std::int64_t step(const data::Batch& batch);

 private:
  void rewind(Place::Epoch& epoch, std::int64_t steps);
  data::Dataset::Iterator reopen(const data::Position& position);

  Place& place_;
  std::optional<std::int64_t> length_;
  Steps& steps_;
  data::Dataset batches_;
  StallWatch& stalls_;
  std::optional<data::Dataset::Iterator> iterator_;
  bool has_rewound_ = false;
};

}  // namespace tare::nn
