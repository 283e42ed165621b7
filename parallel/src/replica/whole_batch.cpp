#include "replica/whole_batch.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"

namespace tare {

void WholeBatch::start_part(std::int64_t samples) {
  part_samples_ = samples;
  next_ = 0;
}

void WholeBatch::finish_part() const {
  if (part_samples_ > 0 && next_ != notes_.size()) throw Departure();
}

const WholeBatch::Note* WholeBatch::counterpart(const Note& own) {
  if (is_noting()) notes_.push_back(own);
  if (part_samples_.value_or(0) == 0) return nullptr;  // Ops take other ways for no samples.
  if (next_ == notes_.size() || notes_[next_].op != own.op) throw Departure();
  return &notes_[next_++];
}

void WholeBatch::compare(std::string_view op, double number) {
  const Note* whole = counterpart({op, number});
  if (whole == nullptr || whole->number == number || (std::isnan(number) && std::isnan(whole->number)))
    return;
  throw SplitError(
      text("{} uses a number that depends on the count of samples, or that changes from call to call; "
           "nn::current_replica().batch_size(x) is the count for the whole batch",
           op));
}

void WholeBatch::compare_per_sample(std::string_view op, std::int64_t number) {
  const std::int64_t each = number / std::max<std::int64_t>(part_samples_.value_or(shard_.count), 1);
  compare(op, static_cast<double>(each * shard_.count));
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
  throw SplitError(text("a new tensor of {} would be {} for {} of the samples, so no one axis holds them",
                        whole->shape, shape, samples));
}

}  // namespace tare
