// What a Trainer handle points to.
#pragma once

#include "base/fail.h"
#include "pipeline/categories.h"
#include "pipeline/shares.h"
#include "progress/run.h"
#include "step/steps.h"

namespace tare::nn {

/// What fit() made of some tensors.
struct TensorsAsData {
  data::Batch tensors;
  std::uint64_t writes;
  std::int64_t kept;
  bool is_shuffled;
  std::optional<std::uint64_t> validation_seed;
  data::Dataset data;
};

/// What a later process needs to pass over a call of fit().
struct EndedCall {
  Ending ending;
  std::int64_t epochs;  ///< Of the History.
  DataMark data;
  std::optional<CallIdentity> identity;
};

/// Where a checkpoint was made.
struct Bookmark {
  std::vector<EndedCall> earlier_calls = {};  ///< With its folder.
  Place place = {};
  DataMark data = {};
  std::optional<CallIdentity> identity = {};  ///< Absent in a checkpoint of the first release.
};

struct FolderUse {
  std::vector<EndedCall> calls = {};
  bool is_current = false;  ///< The folder has nothing that the Trainer has not.
  bool ends_with_latest =
      false;  ///< The last call ended with the latest checkpoint, which is not yet kept apart.
};

enum class Loaded : std::uint8_t { nothing, by_the_user, from_the_folder };

struct TrainerState {
  TrainerState(const Layer& model, const Objective& objective, const TrainerOptions& options);

  Ranks& ranks() const { return ranks_of(strategy); }
  /// Calls `work` on all ranks, and returns only if it has on all.
  template <class Work>
  auto on_all_ranks(std::string_view call, const Work& work) const {
    return ranks().together([&] {
      ranks().meet(call);
      auto result = work();
      ranks().meet(text("the end of {}", call));
      return result;
    });
  }
  /// What this process takes of them.
  data::Dataset fed(const data::Dataset& batches) const {
    return data::shares_of(prefetches ? data::feeding(batches, strategy.devices()) : batches, ranks());
  }
  /// For a call that a callback must not make.
  void require_no_fit(std::string_view call) const;

  Layer model;
  std::vector<Optimizer> optimizers;
  std::shared_ptr<Steps> steps;
  Strategy strategy;
  bool prefetches;
  PrecisionPolicy precision;
  Hyperparameters settings;  ///< Those that are known from the start.
  std::string loss;          ///< With its options.

  /// Held by the calls that share the steps' running totals. It guards the rest.
  std::recursive_mutex scoring;
  History history;
  bool is_fitting = false;
  std::optional<Run> run;
  std::optional<TensorsAsData> from_tensors;
  Bookmark bookmark;                ///< For while there is no run.
  Loaded loaded = Loaded::nothing;  ///< That bookmark, if no call has gone on from it yet.
  std::int64_t loaded_id = 0;
  data::Categories categories;  ///< Of the data that it was last fitted to.
  std::map<std::string, FolderUse> folders;
  std::map<std::string, Notes> notes;  ///< By callback.
};

/// Until the result goes out of scope, the steps keep their arenas.
inline auto lend_arenas(const Steps& steps) {
  const auto release = [](const Steps* borrower) { borrower->runner().programs().release_arenas(); };
  return std::unique_ptr<const Steps, decltype(release)>(&steps);
}

/// The scores on all of `batches`, or nothing if `goes_on` says no before one of them.
std::optional<Scores> test(Steps& steps, const data::Dataset& batches, const std::function<bool()>& goes_on,
                           StallWatch& stalls);

/// One for each size of batch. The validation data is batched, and may be absent.
std::vector<Job> jobs_for(const data::Dataset& batches, const std::optional<data::Dataset>& validation);
std::optional<data::Dataset> validation_batches(std::string_view call,
                                                const std::optional<data::Dataset>& data,
                                                std::optional<std::int64_t> batch_size);

}  // namespace tare::nn
