#include "step/objective.h"

#include <tare/core/autograd.h>
#include <tare/ops/assemble.h>
#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include <set>

#include "base/fail.h"
#include "model/omissions.h"
#include "model/state.h"
#include "optimizers/optimizer_state.h"
#include "replica/context.h"
#include "replica/samples.h"
#include "scoring/counting.h"
#include "tensor/precision.h"

namespace tare::nn {
namespace {

double mean_from_sums(const std::vector<double>& sums) { return ratio(sums[0], sums[1]); }

/// Returns the field for `output`. If there is only one field, it matches whenever it or `output` has no
/// name.
Tensor field_for(const std::string& output, const Fields& fields, std::string_view role) {
  if (fields.size() == 1 && (output.empty() || fields.begin()->name.empty())) return fields;
  if (output.empty()) {
    fail<ValueError>(
        "Trainer: got the {} {}; say which one each loss and metric applies to, as in {{{{\"{}\", "
        "nn::mse}}}}",
        role, fields, fields.empty() ? "name" : fields.begin()->name);
  }
  if (!fields.contains(output))
    fail<ValueError>("Trainer: there is a loss or metric for '{}', but the {} are {}", output, role, fields);
  return fields[output];
}

Step reporting_means(const StepFunction& step, const char* kind) {
  return [=](const data::Batch& batch) {
    if (!step) fail<ValueError>("Trainer: the CustomSteps have no {} step", kind);
    note_user_code();
    std::vector<Tallied> scores;
    for (const auto& [name, values] : step(batch)) {
      const NoGrad no_grad;
      const std::int64_t samples = batch.inputs.samples();
      const Tensor each = values.rank() == 0 ? broadcast_to(values, {samples}) : values;
      const Counted counted(name, each, {}, {}, each.shape()[0]);
      scores.push_back({name.empty() ? "loss" : name, counted.sums(), mean_from_sums});
    }
    return scores;
  };
}

}  // namespace

/// A model with its losses and metrics.
struct Supervised {
  struct Outcome {
    Tensor loss;  ///< This replica's share.
    std::vector<Tallied> scores;
  };

  std::string score_name(const std::string& output, const std::string& score) const {
    const bool is_the_only = losses.size() == 1 && output == losses[0].output;
    return output.empty() || is_the_only ? score : text("{}_{}", output, score);
  }

  void check_names() const {
    if (losses.empty()) fail<ValueError>("Trainer: got no losses, expected at least one");
    std::set<std::string> names{"loss"};
    const auto claim = [&](const std::string& name) {
      if (!names.insert(name).second)
        fail<ValueError>(
            "Trainer: two scores are named '{}'; give each a distinct name, as in nn::Metric(\"name\", "
            "function)",
            name);
    };
    for (const OutputLoss& each : losses) {
      if (losses.size() > 1) claim(each.output + "_loss");
    }
    for (const OutputMetric& each : metrics) claim(score_name(each.output, each.metric.name()));
  }

  Tensor weights_for(const std::string& output, const Fields& weights) const {
    for (const auto& [name, given] : weights) {
      if (!name.empty() && !output.empty() && std::ranges::count(losses, name, &OutputLoss::output) == 0) {
        fail<ValueError>("Trainer: got weights for '{}', but there is no loss for that output", name);
      }
    }
    const bool has_none =
        weights.empty() || !(output.empty() || weights.contains(output) || weights.contains(""));
    return has_none ? Tensor() : field_for(output, weights, "weights");
  }

  Outcome evaluate(const data::Batch& batch) const {
    if (batch.targets.empty())
      fail<ValueError>("Trainer: the data has no targets, so it can only be used to predict");
    const AddedLosses added;
    const Fields outputs = model(batch.inputs).map(raised);
    const PrecisionScope scoring(PrecisionPolicy::full);

    // The total loss is kept as a sum and a count for each term, so that it does not depend on the batch
    // size.
    Outcome outcome{{}, {{"loss", {}, {}}}};
    Tensors sums;
    std::vector<double> factors;
    const auto add = [&](const Tensor& share, const Tensor& own_sums, double factor) {
      const Tensor term = factor == 1 ? share : factor * share;
      outcome.loss = outcome.loss.defined() ? outcome.loss + term.to(outcome.loss.dtype()) : term;
      sums.push_back(own_sums);
      factors.push_back(factor);
    };
    std::vector<OutputKind> kinds;
    for (const auto& [output, loss, weight] : losses) {
      OutputKind& kind = kinds.emplace_back();
      const LossObserver observer = [&](const Tensor& /*prediction*/, OutputKind stated) {
        if (kind == OutputKind::unknown) kind = stated;
      };
      const Scoped observing(this_call.loss_observer, &observer);
      const Counted counted =
          counted_loss(loss, field_for(output, outputs, "outputs"),
                       field_for(output, batch.targets, "targets"), weights_for(output, batch.weights));
      add(counted.share(), counted.sums(), weight);
      if (losses.size() > 1) outcome.scores.push_back({output + "_loss", sums.back(), mean_from_sums});
    }
    const std::int64_t samples = batch.inputs.samples();
    // Every replica computes these terms in full, and so does every micro-batch unless the term is per
    // sample. Dividing by the number of copies counts each term once.
    const auto add_whole = [&](const Tensor& term, const Tensor& own_sums) {
      const WithinShard within_shard;
      const MicroBatches* parts = own_sums.defined() ? nullptr : MicroBatches::active();
      const std::int64_t holders = replica_count() * (parts != nullptr ? parts->count() : 1);
      add(holders > 1 ? term / holders : term,
          own_sums.defined()
              ? own_sums
              : stack({term.detach().to(float64) * samples, full({}, samples, {float64, term.device()})}),
          1);
    };
    for (std::size_t i = 0; i < added.terms_.size(); ++i) add_whole(added.terms_[i], added.sums_[i]);
    for (const Tensor& penalty : penalties_of(*model)) add_whole(penalty, {});
    outcome.scores[0].sums = sums.size() == 1 ? sums[0] : concat(sums);
    outcome.scores[0].finish = [factors](const std::vector<double>& all) {
      double total = 0;
      for (std::size_t i = 0; i < factors.size(); ++i)
        total += factors[i] * ratio(all[2 * i], all[2 * i + 1]);
      return total;
    };
    for (const OutputMetric& each : metrics)
      outcome.scores.push_back(tally(each, outputs, batch.targets, kinds));
    return outcome;
  }

  Tallied tally(const OutputMetric& each, const Fields& outputs, const Fields& targets,
                const std::vector<OutputKind>& kinds) const {
    const std::string& output = each.output.empty() && losses.size() == 1 ? losses[0].output : each.output;
    const Tensor prediction = field_for(output, outputs, "outputs");
    const Tensor target = field_for(output, targets, "targets");
    const auto own = std::ranges::find_if(
        losses, [&](const OutputLoss& loss) { return loss.output == output || loss.output.empty(); });
    return {score_name(each.output, each.metric.name()),
            own != losses.end() ? each.metric.for_outputs(kinds[own - losses.begin()])
                                      .tally(prediction, target, own->loss.mask(prediction, target))
                                : each.metric.tally(prediction, target),
            [metric = each.metric](const std::vector<double>& sums) { return metric.result(sums); }};
  }

  Layer model;
  std::vector<OutputLoss> losses;
  std::vector<OutputMetric> metrics;
};

Objective Objective::of(const Layer& model, const Optimizer& optimizer, std::vector<OutputLoss> losses,
                        const std::vector<OutputMetric>& metrics) {
  const Supervised task{model, std::move(losses), metrics};
  task.check_names();
  std::string description, settings;
  for (const auto& [output, loss, weight] : task.losses) {
    settings += loss.settings();
    description +=
        text("{}{}{}{}", description.empty() ? "" : " + ", weight != 1 ? text("{} * ", weight) : "",
             loss.name(), output.empty() ? "" : text("({})", output));
  }
  return {[task](const data::Batch& batch) {
            Supervised::Outcome outcome = task.evaluate(batch);
            if (!outcome.loss.requires_grad())
              fail<GradientError>(
                  "Trainer: the loss depends on no trainable parameter, so there is nothing to train; check "
                  "whether all layers are frozen, and look for a detach() or NoGrad in forward()");
            if (this_call.trainer_step->stops_before_backward(outcome.loss)) return outcome.scores;
            const WithinShard within_shard;
            std::optional<Scoped<bool>> in_parts;
            if (this_replica() != nullptr)
              in_parts.emplace(this_replica()->wants_gradient_parts, this_call.state_policy->shards);
            set_from_shard(outcome.loss, true).backward();
            return outcome.scores;
          },
          [task](const data::Batch& batch) { return task.evaluate(batch).scores; },
          [model, optimizer] { optimizer.step(*model); },
          {optimizer},
          description,
          settings,
          std::ranges::any_of(task.losses, [](const OutputLoss& each) {
            return each.loss.output_kind() != OutputKind::values;
          })};
}

Objective Objective::of(const CustomSteps& steps) {
  return {reporting_means(steps.train, "train"), reporting_means(steps.test, "test"), {}, steps.optimizers};
}

}  // namespace tare::nn
