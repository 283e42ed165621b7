// Trainer::plan() and Trainer::largest_batch(), which predict memory use before any step runs.
#include "base/fail.h"
#include "inference/batches.h"
#include "pipeline/stage.h"
#include "planning/report.h"
#include "progress/trainer_state.h"

namespace tare::nn {
namespace {

void add_jobs(std::vector<Job>& jobs, StepKind kind, const std::optional<data::Dataset>& batches) {
  if (!batches) return;
  for (const data::Batch& batch : data::batch_shapes(*batches)) jobs.push_back({kind, batch});
}

}  // namespace

std::vector<Job> jobs_for(const data::Dataset& batches, const std::optional<data::Dataset>& validation) {
  std::vector<Job> jobs;
  add_jobs(jobs, StepKind::train, batches);
  add_jobs(jobs, StepKind::test, validation);
  return jobs;
}

std::optional<data::Dataset> validation_batches(std::string_view call,
                                                const std::optional<data::Dataset>& data,
                                                std::optional<std::int64_t> batch_size) {
  if (!data) return std::nullopt;
  return in_batches(text("{}: validation_data", call), *data, data->is_batched() ? std::nullopt : batch_size);
}

Plan Trainer::plan(const data::Dataset& data, const PlanOptions& options) const {
  const std::lock_guard lock(state_->scoring);
  return plan_of(state_->steps->runner().plan(
                     jobs_for(in_batches("plan", data, options.batch_size),
                              validation_batches("plan", options.validation_data, options.batch_size)),
                     options),
                 state_->precision);
}

Plan Trainer::plan(const data::Batch& batch, const PlanOptions& options) const {
  if (options.batch_size.value_or(1) < 1)
    fail<ValueError>("plan: got a batch_size of {}, expected at least 1", *options.batch_size);
  std::vector<Job> jobs{
      {StepKind::train, options.batch_size ? data::shaped_like(batch, *options.batch_size) : batch}};
  add_jobs(jobs, StepKind::test,
           validation_batches("plan", options.validation_data, jobs[0].batch.inputs.samples()));
  const std::lock_guard lock(state_->scoring);
  return plan_of(state_->steps->runner().plan(std::move(jobs), options), state_->precision);
}

std::int64_t Trainer::largest_batch(const data::Dataset& data, const PlanOptions& options) const {
  return largest_batch(data::batch_shapes(in_batches("largest_batch", data, {}))[0], options);
}

std::int64_t Trainer::largest_batch(const data::Batch& batch, const PlanOptions& options) const {
  if (options.batch_size)
    fail<ValueError>(
        "largest_batch: got a batch_size, but that is what this call computes; leave the option out");
  const std::lock_guard lock(state_->scoring);
  const auto validation = validation_batches("largest_batch", options.validation_data, {});
  const auto planned = [&](std::int64_t samples) {
    std::vector<Job> jobs{{StepKind::train, data::shaped_like(batch, samples)}};
    if (validation)
      jobs.push_back({StepKind::test, data::shaped_like(data::batch_shapes(*validation)[0], samples)});
    return state_->steps->runner().plan(std::move(jobs), options, false);
  };
  const auto misfit = [](const Planner& planner) -> std::optional<std::size_t> {
    for (std::size_t job = 0; job < planner.jobs().size(); ++job) {
      if (!planner.fits(job)) return job;
    }
    return std::nullopt;
  };
  const auto fits = [&](std::int64_t samples) {
    try {
      return !misfit(planned(samples));
    } catch (const DeviceError&) {  // A library has no kernel for so large a tensor.
      return false;
    }
  };

  const Planner one = planned(1);
  if (const auto job = misfit(one)) throw refusal(one, *job);
  std::int64_t enough = 1, too_many = 2;
  for (; too_many <= INT32_MAX && fits(too_many); too_many *= 2) enough = too_many;
  while (too_many - enough > 1) {
    const std::int64_t middle = (enough + too_many) / 2;
    (fits(middle) ? enough : too_many) = middle;
  }
  return enough;
}

}  // namespace tare::nn
