#include "fit/validation_split.h"

#include <tare/core/autograd.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include <cmath>
#include <map>

#include "base/fail.h"
#include "base/owner.h"

namespace tare::nn {
namespace {

/// Returns each sample's class, given class numbers, binary labels or one-hot rows. Returns an empty vector
/// for other targets.
std::vector<std::int64_t> classes_in(const Tensor& target) {
  const NoGrad no_grad;
  const OwnerScope owner(memory::Kind::data);
  const bool is_one_each = target.elements() == target.shape()[0];
  if (!is_one_each && (target.rank() != 2 || target.elements() == 0)) return {};
  const Tensor x = target.to(Device::cpu());
  if (is_one_each && !is_floating(x.dtype())) return x.to_vector<std::int64_t>();
  if (!all(logical_or(x == 0, x == 1)).item<bool>()) return {};
  if (is_one_each) return x.to_vector<std::int64_t>();
  return all(sum(x, 1) == 1).item<bool>() ? argmax(x, 1).to_vector<std::int64_t>()
                                          : std::vector<std::int64_t>();
}

void require_fair_tail(const std::vector<std::int64_t>& labels, std::int64_t kept) {
  struct Counts {
    std::int64_t before = 0, in_tail = 0;
  };
  std::map<std::int64_t, Counts> classes;
  std::size_t runs = 0;
  for (std::int64_t i = 0; i < std::ssize(labels); ++i) {
    ++(i < kept ? classes[labels[i]].before : classes[labels[i]].in_tail);
    runs += i == 0 || labels[i] != labels[i - 1] ? 1 : 0;
  }

  // A small class may miss one side by chance. But if each class forms a single run, the data is sorted.
  constexpr std::size_t fewest_to_judge = 20;
  constexpr double least_chance = 1e-4;
  const bool is_sorted = runs == classes.size() && labels.size() >= std::max(fewest_to_judge, 2 * runs);
  const double share_kept = static_cast<double>(kept) / static_cast<double>(labels.size());
  for (const auto& [label, counts] : classes) {
    if (counts.before > 0 && counts.in_tail > 0) continue;
    // A rare class may come in bursts, as in a time series.
    const bool is_rare = 2 * counts.before * std::ssize(classes) < std::ssize(labels);
    if (counts.in_tail == 0 && is_rare && !is_sorted) continue;
    const double chance =
        std::pow(counts.before > 0 ? share_kept : 1 - share_kept, counts.before + counts.in_tail);
    if (!is_sorted && chance * static_cast<double>(classes.size()) >= least_chance) continue;
    fail<ValueError>(
        "fit: validation_split takes the last {} samples, but {} of the {} samples of class {} are among "
        "them. If the data is sorted by class, set validation_seed to split at random; for a time series, "
        "pass the tail as validation_data",
        with_commas(std::ssize(labels) - kept), counts.before > 0 ? "none" : "all",
        with_commas(counts.before + counts.in_tail), label);
  }
}

}  // namespace

void require_fair_tail(const Fields& targets, std::int64_t kept) {
  for (const auto& [name, target] : targets) require_fair_tail(classes_in(target), kept);
}

}  // namespace tare::nn
