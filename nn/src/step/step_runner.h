// Runs a step: traces StepBody on every replica, and passes the trace to the compiler with the memory policy
// that the planner chose.
#pragma once

#include <set>

#include "planning/fitter.h"
#include "run/program_cache.h"
#include "step/step.h"
#include "step/strategy_runner.h"

namespace tare::nn {

/// The replicas share ownership of the runner, because a stalled replica may outlive its Trainer.
class StepRunner : public std::enable_shared_from_this<StepRunner> {
 public:
  StepRunner(Layer model, Objective objective, const TrainerOptions& options);

  StepBody& body() { return body_; }
  const Strategy& strategy() const { return strategy_; }
  Ranks& ranks() const { return ranks_of(strategy_); }

  /// Runs one step. For a prediction, returns the outputs of each replica in this process.
  std::vector<Fields> run(const Job& job);

  /// Under a memory limit, decides in advance how to fit the steps that `jobs` returns. Throws OutOfMemory if
  /// one cannot fit.
  void prepare(const std::function<std::vector<Job>()>& jobs);
  /// Plans the jobs. If `may_fit` is false, the plan saves memory only in the ways that the options force.
  Planner plan(std::vector<Job> jobs, const PlanOptions& options = {}, bool may_fit = true);

  /// Calls `work(body())` on every replica, and returns the results from this process. `work` must not wait
  /// for another replica.
  template <class Work>
  auto peek(Work work) {
    return on_replicas(Call::peek, [work = std::move(work)](StepRunner& self) { return work(self.body_); });
  }

  // Call the following only outside the replicas.
  Holders holders() const { return {strategy_.replicas(), ranks().index(), strategy_.devices()}; }
  bool may_offload_state() const {
    return nn::may_offload_state(memory_, strategy_.devices()[0], strategy_.replicas());
  }
  /// Returns whether the optimizer state is already offloaded, or the options require it to be.
  bool starts_offloaded() const;
  /// Offloads all existing optimizer state, to make room before a step allocates anything.
  void offload_state();

  Scoped<Account*> within_budget() const;
  /// Returns the highest peak memory of any device. With a budget, only the budget's bytes count.
  Bytes peak() const;
  ProgramCaches& programs() { return programs_; }

  std::atomic<bool> has_failed = false;  ///< Set whenever something throws on the replicas.

 private:
  enum class Call : bool { peek, run };
  struct Step;
  struct TracedStep;

  template <class Work>
  auto on_replicas(Call call, Work work) {
    Strategy::Runner& runner = Strategy::Runner::of(strategy_);
    const auto results = std::make_shared<std::vector<decltype(work(*this))>>(runner.devices().size());
    auto each = [self = shared_from_this(), results, work = std::move(work)] {
      (*results)[this_local_rank()] = work(*self);
    };
    try {
      call == Call::peek ? runner.peek(std::move(each))
                         : runner.run(std::move(each), Strategy::Runner::Wait::for_hosts);
    } catch (const SplitError& error) {
      has_failed = true;
      throw ValueError(error);
    } catch (...) {
      has_failed = true;
      throw;
    }
    return std::move(*results);
  }

  std::vector<Fields> fit_and_launch(const std::shared_ptr<Step>& step);
  std::vector<Fields> launch(const std::shared_ptr<Step>& step, const FittingStrategy& fitting);
  Planner plan_for(const std::shared_ptr<Step>& step, std::vector<Job> jobs, const PlanOptions& options,
                   bool may_fit);
  bool is_planned_from_its_own_trace(const Job& job);
  bool is_state_offloaded() const;
  FittingStrategy plain_fitting(const Job& job) const;

  // The remaining functions run on a replica's thread.
  Fields trace_and_run(Step& step, const FittingStrategy& fitting, bool runs);
  std::optional<ProgramCache::Rest> trace_user_code(TracedStep& own, const Job& job,
                                                    const data::Batch& samples,
                                                    const FittingStrategy& fitting, ProgramCache* cache);
  void record(TracedStep& traced, const Job& job, const data::Batch& samples, const FittingStrategy& fitting,
              Trace::Purpose purpose, const std::function<bool(const Tensor&)>& has_rest = {});
  void in_passes(const Job& job, const FittingStrategy& fitting,
                 const std::function<void(WholeBatch*)>& work);
  StepTrace dry_trace(const Job& job, const FittingStrategy& fitting);
  std::uint64_t variant_of(const Job& job, const FittingStrategy& fitting) const;

  StepBody body_;
  Strategy strategy_;
  MemoryOptions memory_;
  Fitter fitter_;
  ProgramCaches programs_;
  std::atomic<bool> reads_values_ = false, has_given_plan_ = false;

  std::mutex mutex_;  // Guards the members below. The maps are keyed by variant_of().
  std::map<std::uint64_t, std::vector<std::string>> output_names_;
  std::map<std::uint64_t, bool> has_user_code_;
  std::set<std::string> second_tries_;  // Keyed by replica, variant and input shapes.
};

}  // namespace tare::nn
