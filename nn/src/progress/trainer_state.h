// The shared state behind a Trainer handle.
#pragma once

#include "base/fail.h"
#include "pipeline/categories.h"
#include "pipeline/shares.h"
#include "progress/run.h"
#include "step/steps.h"

namespace tare::nn {

/// The data set that fit() made from tensors, with the arguments that it was made from.
struct TensorsAsData {
  data::Batch tensors;
  std::uint64_t writes;
  std::int64_t kept;
  bool is_shuffled;
  std::optional<std::uint64_t> validation_seed;
  data::Dataset data;
};

/// What a later process needs in order to skip a call of fit() that has ended.
struct EndedCall {
  Ending ending;
  std::int64_t epochs;  ///< The length of the History.
  DataMark data;
  std::optional<CallIdentity> identity;
};

/// The point in training at which a checkpoint was saved.
struct Bookmark {
  std::vector<EndedCall> earlier_calls = {};  ///< Earlier calls that used the same folder.
  Place place = {};
  DataMark data = {};
  std::optional<CallIdentity> identity = {};  ///< Absent in a checkpoint of the first release.
};

struct FolderUse {
  std::vector<EndedCall> calls = {};
  bool is_current = false;  ///< The folder holds nothing newer than the Trainer's state.
  /// The latest checkpoint is the last call's final state, and is not yet linked to its end_of_call() file.
  bool ends_with_latest = false;
};

enum class Loaded : std::uint8_t { nothing, by_the_user, from_the_folder };

struct TrainerState {
  TrainerState(const Layer& model, const Objective& objective, const TrainerOptions& options);

  Ranks& ranks() const { return ranks_of(strategy); }
  /// Calls `work` on all ranks, and returns only if it succeeded on all of them.
  template <class Work>
  auto on_all_ranks(std::string_view call, const Work& work) const {
    return ranks().together([&] {
      ranks().meet(call);
      auto result = work();
      ranks().meet(text("the end of {}", call));
      return result;
    });
  }
  /// Returns this process's share of the batches, prefetched if that is enabled.
  data::Dataset fed(const data::Dataset& batches) const {
    return data::shares_of(prefetches ? data::feeding(batches, strategy.devices()) : batches, ranks());
  }
  /// Throws a ValueError during fit(). For functions that a callback must not call.
  void require_no_fit(std::string_view call) const;

  Layer model;
  std::vector<Optimizer> optimizers;
  std::shared_ptr<Steps> steps;
  Strategy strategy;
  bool prefetches;
  PrecisionPolicy precision;
  Hyperparameters settings;  ///< The hyperparameters that are known from the start.
  std::string loss;          ///< The loss's name and options.
  bool may_classify;         ///< See Objective::may_classify.

  /// Held by the calls that use the steps' running totals. It also guards the members below.
  std::recursive_mutex scoring;
  History history;
  bool is_fitting = false;
  std::optional<Run> run;
  std::optional<TensorsAsData> from_tensors;
  Bookmark bookmark;                ///< Used while there is no `run`.
  Loaded loaded = Loaded::nothing;  ///< Where `bookmark` was loaded from, until a call continues from it.
  std::int64_t loaded_id = 0;
  data::Categories categories;  ///< The categories of the last training data.
  std::map<std::string, FolderUse> folders;
  std::map<std::string, Notes> notes;  ///< Keyed by callback.
};

/// Returns a guard that releases the steps' arenas when it goes out of scope.
inline auto lend_arenas(const Steps& steps) {
  const auto release = [](const Steps* borrower) { borrower->runner().programs().release_arenas(); };
  return std::unique_ptr<const Steps, decltype(release)>(&steps);
}

/// Returns the scores over all of `batches`, or nothing if `goes_on` returns false before a batch.
std::optional<Scores> test(Steps& steps, const data::Dataset& batches, const std::function<bool()>& goes_on,
                           StallWatch& stalls);

/// Returns a job for each batch size that occurs. `validation`, if given, must be batched.
std::vector<Job> jobs_for(const data::Dataset& batches, const std::optional<data::Dataset>& validation);
std::optional<data::Dataset> validation_batches(std::string_view call,
                                                const std::optional<data::Dataset>& data,
                                                std::optional<std::int64_t> batch_size);

}  // namespace tare::nn
