#include "replica/whole_batch.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/fail.h"
#include "replica/context.h"

namespace tare {

void WholeBatch::start_part(std::int64_t samples) {
  part_samples_ = samples;
  next_ = 0;
}

void WholeBatch::finish_part() const {
  if (part_samples_ > 0 && next_ != notes_.size()) throw Departure();
  if (!is_cut_short) return;
  const std::vector<std::int64_t> all = this_replica()->exchange(
      "the end of a step that reads values", is_for_replicas ? 0 : static_cast<std::int64_t>(later_values_));
  if (std::ranges::count(all, all[0]) == std::ssize(all)) return;
  throw SplitError(
      "the step reads values, and then computes with numbers that differ between the replicas; read those of "
      "the whole batch, from nn::current_replica().gather(x)");
}

const WholeBatch::Note* WholeBatch::counterpart(const Note& own) {
  if (is_noting()) notes_.push_back(own);
  if (is_left_behind()) return nullptr;
  if (part_samples_.value_or(0) == 0) return nullptr;  // Ops take different code paths for an empty shard.
  if (next_ == notes_.size() || notes_[next_].op != own.op) throw Departure();
  return &notes_[next_++];
}

void WholeBatch::compare(std::string_view op, std::optional<double> number) {
  const Note* whole = counterpart({op, number.value_or(0)});
  if (whole == nullptr || !number || whole->number == *number ||
      (std::isnan(*number) && std::isnan(whole->number)))
    return;
  throw SplitError(
      text("{} uses a number that depends on the count of samples, or that changes from call to call; "
           "nn::current_replica().batch_size(x) is the count for the whole batch, and a counter belongs in a "
           "member of the model or in a callback",
           op));
}

void WholeBatch::compare_value(std::string_view op, double number) {
  constexpr std::uint64_t prime = 1'000'003;
  if (is_left_behind()) later_values_ = later_values_ * prime + std::bit_cast<std::uint64_t>(number);
  compare(op, number);
}

void WholeBatch::compare_per_sample(std::string_view op, std::int64_t number) {
  const std::int64_t each = number / std::max<std::int64_t>(part_samples_.value_or(shard_.count), 1);
  compare(op, static_cast<double>(each * shard_.count));
}

bool WholeBatch::follow(std::string_view op, bool choice) {
  const Note* whole = counterpart({op, choice ? 1.0 : 0.0});
  return whole != nullptr && part_samples_ == 1 ? whole->number != 0 : choice;
}

AxisPlace WholeBatch::find_samples(const Shape& shape) {
  const Note* whole = counterpart({.op = "a new tensor", .shape = shape});
  if (whole == nullptr) {
    const auto* empty = std::ranges::find(shape, 0);
    return is_noting() || empty == shape.end() ? AxisPlace()
                                               : AxisPlace{static_cast<int>(empty - shape.begin()), 0};
  }
  if (whole->shape == shape) return {};
  const std::int64_t samples = part_samples_.value_or(1);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    Shape grown = shape;
    grown[axis] = shape[axis] / samples * shard_.count;
    if (shape[axis] % samples == 0 && grown == whole->shape) return {axis, samples, shape[axis] / samples};
  }
  throw SplitError(
      text("a new tensor has the shape {} for the whole batch but {} for {} of the samples, so no single "
           "axis holds the samples",
           whole->shape, shape, samples));
}

}  // namespace tare
