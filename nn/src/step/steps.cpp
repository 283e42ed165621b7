#include "step/steps.h"

#include <tare/ops/assemble.h>

#include "pipeline/shares.h"
#include "pipeline/stage.h"
#include "replica/rank_tensors.h"
#include "step/diagnosis.h"

namespace tare::nn {

Job Steps::job_for(StepKind kind, const data::Batch& batch) const {
  if (!ranks().are_several()) return {kind, batch};
  const auto [own, samples] = data::aligned(batch, ranks());
  return {kind, data::shaped_like(own, samples), own};
}

Fields Steps::gathered(const Fields& own) const {
  if (!ranks().are_several()) return own;
  const OwnerScope owner(memory::Kind::data);
  return own.map(
      [&](const Tensor& x) { return concat(gather_tensors(ranks(), "the joining of shares", x)); });
}

std::int64_t Steps::run(StepKind kind, const data::Batch& batch) {
  const Job job = job_for(kind, batch);
  runner_->run(job);
  if (kind == StepKind::train) ++steps_done_;
  return job.batch.inputs.samples();
}

std::int64_t Steps::steps_done() {
  if (runner_->has_failed.exchange(false))
    steps_done_ = runner_->peek([](StepBody& own_body) { return own_body.steps_done(); })[0];
  return steps_done_;
}

std::optional<LossScale> Steps::loss_scale() const {
  if (!runner_->body().scales_loss()) return std::nullopt;
  return runner_->peek([](StepBody& own_body) { return own_body.loss_scale(); })[0];
}

Predicted Steps::predict(const Fields& inputs) const {
  const Job job = job_for(StepKind::predict, {inputs});
  return {job.batch.inputs.samples(), gathered(joined(runner_->run(job)))};
}

void Steps::release() const {
  runner_->programs().clear();
  runner_->body().release();
}

NonFiniteError Steps::diagnose(const data::Batch& batch, const NonFiniteError& error) {
  const auto budget = runner_->within_budget();
  const std::int64_t step = steps_done() + 1;
  // A replica checks only its share of the loss, so another replica's NaN first shows in the all-reduced
  // gradients.
  const bool is_of_loss = std::string_view(error.what()).starts_with("the loss");
  const bool may_be_of_loss = runner_->strategy().replicas() > 1 && !runner_->body().is_custom() &&
                              !runner_->body().has_sharded_table();
  if (!is_of_loss && !may_be_of_loss) return after_finite_loss(runner_->body(), error.what(), step);
  runner_->programs().release_arenas();
  const Scoped<std::optional<Device>> first(this_thread.device, runner_->strategy().devices()[0]);
  const data::Batch own = job_for(StepKind::train, batch).share.value_or(batch);
  const data::Batch whole{gathered(own.inputs), gathered(own.targets), gathered(own.weights)};
  if (!is_of_loss && has_finite_loss(runner_->body(), whole))
    return after_finite_loss(runner_->body(), error.what(), step);
  return nn::diagnose(runner_->body(), whole, step, runner_->strategy().replicas());
}

Steps::Snapshot Steps::snapshot() {
  std::vector<Total> so_far = totals(StepKind::train);
  return {runner_->body().seed(), steps_done(), std::move(so_far), loss_scale()};
}

void Steps::restore(Snapshot snapshot) {
  runner_->programs().clear();
  runner_->body().restart(snapshot.seed, snapshot.done, snapshot.loss_scale);
  steps_done_ = snapshot.done;
  restored_ = std::move(snapshot.totals);
}

std::vector<Steps::Total> Steps::totals(StepKind kind, const std::vector<Total>& less) {
  struct Read {
    Tallied total;
    std::vector<double> sums;
  };
  auto read = runner_->peek([kind](StepBody& own_body) {
    std::vector<Read> own;
    const auto totals = own_body.totals(kind);
    for (const Tallied& total : *totals) own.push_back({total, total.sums.to_vector<double>()});
    return own;
  });
  std::vector<Total> earlier = kind == StepKind::train ? restored_ : std::vector<Total>();
  if (read[0].empty()) return earlier;
  std::vector<Total> all;
  for (std::size_t i = 0; i < read[0].size(); ++i) {
    std::vector<double>& sums = read[0][i].sums;
    const Tallied& total = read[0][i].total;
    const auto add = [&](const std::vector<double>& more) {
      std::ranges::transform(sums, more, sums.begin(), std::plus());
    };
    for (const auto& other : std::span(read).subspan(1)) add(other.at(i).sums);
    const auto same = std::ranges::find(earlier, total.name, &Total::name);
    if (same != earlier.end() && same->sums.size() == sums.size()) add(same->sums);
    std::vector<double> recent = sums;
    if (const auto mark = std::ranges::find(less, total.name, &Total::name);
        mark != less.end() && mark->sums.size() == sums.size())
      std::ranges::transform(sums, mark->sums, recent.begin(), std::minus());
    all.push_back({total.name, sums, total.finish(recent)});
  }
  return all;
}

Scores Steps::scores(StepKind kind) {
  Scores scores;
  for (const Total& total : totals(kind)) scores.entries.emplace_back(total.name, total.value);
  return scores;
}

Scores Steps::scores_since(std::vector<Total>& mark) {
  mark = totals(StepKind::train, mark);
  Scores scores;
  for (const Total& total : mark) scores.entries.emplace_back(total.name, total.value);
  return scores;
}

void Steps::reset_scores(StepKind kind) {
  if (kind == StepKind::train) restored_.clear();
  runner_->peek([kind](StepBody& own_body) {
    const auto totals = own_body.totals(kind);
    for (const Tallied& total : *totals) total.sums.fill(0);
    return std::monostate();
  });
}

}  // namespace tare::nn
