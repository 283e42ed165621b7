// How far a call of fit() has come in its data.
#pragma once

#include "progress/progress.h"
#include "progress/signals.h"
#include "step/steps.h"

namespace tare::nn {

struct Place {
  struct Epoch {
    std::int64_t steps = 0, samples = 0;
    std::int64_t steps_of_trainer = 0;  ///< That it had reached there, if no step was skipped.
    /// The passes over the data that ended within it, each at its end.
    std::vector<data::Position> passes = {};
  };

  std::int64_t first_epoch = 0;  ///< The epochs of earlier calls.
  std::int64_t steps = 0;
  bool is_stopped = false;
  std::optional<Epoch> epoch = {};                 ///< The one under way.
  std::optional<data::Position> next = {};         ///< Within a pass over the data.
  std::vector<std::int64_t> frozen_at_start = {};  ///< As frozen_parts() gave them.
  /// While the callbacks hear of an epoch's end, the next of them. No checkpoint holds it.
  std::optional<std::size_t> untold = {};
};

/// What a Place depends on, in a form that outlasts the data sets.
struct DataMark {
  std::vector<std::int64_t> extent = {};
  /// Of each random stage, its seed and the epochs that it has begun.
  std::vector<std::int64_t> training = {}, validation = {};
};

/// What a call of fit() started from, so that a checkpoint is not resumed by another program's call.
struct CallIdentity {
  std::string model, loss;
  std::vector<double> data;            ///< Its fingerprint().
  std::vector<double> learning_rates;  ///< Of each optimizer, before any callback or checkpoint changed them.
  std::int64_t loaded_checkpoint = 0;  ///< The id of one that the program had just loaded, if any.
};

/// If fit() throws or is interrupted, this is kept for the next call to go on with. It holds no threads and
/// no batches.
struct Run {
  struct Request {
    data::Dataset data;
    std::optional<data::Dataset> validation;
    std::optional<std::int64_t> batch_size, steps_per_epoch, max_steps;
    std::int64_t epochs;
  };

  /// Goes on where `unfinished` stopped, if that was in the same data.
  bool take_over_from(const Run& unfinished);
  DataMark mark() const;
  /// Gives the data the random state that it had. False if `earlier` is of other data.
  bool return_to(const DataMark& earlier) const;

  Request request;
  Place place;
  std::optional<CallIdentity> identity = {};  ///< If it has a folder for checkpoints.
};

/// Takes the steps of a Run.
class Feed {
 public:
  Feed(Run& run, Steps& steps, data::Dataset batches, StallWatch& stalls)
      : place_(run.place),
        length_(run.request.steps_per_epoch),
        steps_(steps),
        batches_(std::move(batches)),
        stalls_(stalls) {}

  /// Begins an epoch, or goes back to the first step of the open one that was not committed.
  const Place::Epoch& open_epoch();
  /// Null at the end of the epoch.
  const data::Batch* next_batch();
  /// Returns the samples of the whole batch.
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
