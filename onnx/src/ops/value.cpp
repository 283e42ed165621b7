#include "ops/value.h"

#include <tare/ops/view.h>

#include <numeric>

#include "base/fail.h"

namespace tare::onnx {
namespace {

/// A run of axes in the new shape that holds the same elements as a run of axes in the old shape.
struct AxisGroup {
  int place;  ///< The position of the first old axis in the stored tensor.
  int first, last;
};

/// Splits a reshape into groups. Returns nothing if a group's old axes are not adjacent in the stored tensor,
/// ignoring axes of size 1.
std::optional<std::vector<AxisGroup>> groups_of(const Value& x, const Shape& to) {
  const Shape from = x.shape();
  std::vector<AxisGroup> groups;
  for (int i = 0, j = 0; j < to.rank();) {
    const bool has_old = i < from.rank();
    if (has_old && from[i] == 1 && to[j] != 1) {
      ++i;
    } else if (!has_old || (to[j] == 1 && from[i] != 1)) {
      groups.push_back({groups.empty() ? -1 : groups.back().place, j, j + 1});
      ++j;
    } else {
      AxisGroup group{x.stored_axis(i), j, 0};
      int place = group.place;
      for (std::int64_t old = from[i++], now = to[j++]; old != now;) {
        if (old > now) {
          now *= to[j++];
        } else if (old *= from[i]; from[i++] > 1) {
          const int next = x.stored_axis(i - 1);
          if (next < place || x.stored().shape().slice(place + 1, next).elements() > 1) return std::nullopt;
          place = next;
        }
      }
      group.last = j;
      groups.push_back(group);
    }
  }
  return groups;
}

}  // namespace

Order plain_order(int rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Order channels_last_order(int rank) {
  Order order = plain_order(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Shape Value::shape() const {
  Shape shape = stored_.shape();
  for (int i = 0; i < rank(); ++i) shape[order_[i]] = stored_.shape()[i];
  return shape;
}

int Value::axis(std::int64_t given) const {
  if (given < -rank() || given >= rank())
    fail<ShapeError>("axis {} is out of range for the shape {}", given, shape());
  return static_cast<int>(given < 0 ? given + rank() : given);
}

int Value::stored_axis(std::int64_t axis) const {
  return static_cast<int>(std::ranges::find(order_, this->axis(axis)) - order_.begin());
}

Tensor Value::in_order(const Order& order) const {
  if (order == order_) return stored_;
  std::vector<int> axes;
  for (const int axis : order) axes.push_back(stored_axis(axis));
  return transpose(stored_, axes);
}

Order Value::order_ending_in(std::int64_t axis) const {
  Order order = order_;
  const auto place = order.begin() + stored_axis(axis);
  std::rotate(place, place + 1, order.end());
  return order;
}

Value Value::without(const Tensor& result, const std::vector<int>& axes) const {
  Order order;
  for (const int axis : order_) {
    if (std::ranges::count(axes, axis) == 0)
      order.push_back(axis -
                      static_cast<int>(std::ranges::count_if(axes, [&](int gone) { return gone < axis; })));
  }
  return {result, order};
}

Value Value::transposed(const Order& permutation) const {
  if (!std::ranges::is_permutation(permutation, order_))
    fail<ShapeError>("the permutation must have each axis of {} once", shape());
  Order order = order_;
  for (int i = 0; i < rank(); ++i) order[stored_axis(permutation[i])] = i;
  return {stored_, order};
}

// The new axis is stored just before the axis that follows it in ONNX's order. A sequence that is expanded
// into an image thus stays channels-last.
Value Value::expanded(int axis) const {
  const int place = axis == 0 ? 0 : axis < rank() ? stored_axis(axis) : stored_axis(axis - 1) + 1;
  Order order = order_;
  for (int& each : order) each += each >= axis ? 1 : 0;
  order.insert(order.begin() + place, axis);
  return {expand_dims(stored_, place), order};
}

Value Value::expanded_to(int rank) const {
  return this->rank() < rank ? expanded(0).expanded_to(rank) : *this;
}

Value Value::reshaped(const Shape& shape) const {
  if (shape == this->shape()) return with(stored_);
  const bool can_keep_order = !std::ranges::is_sorted(order_) && shape.rank() > 0 &&
                              std::ranges::min(shape) > 0 && shape.elements() == stored_.elements();
  auto groups = can_keep_order ? groups_of(*this, shape) : std::nullopt;
  if (!groups) return reshape(plain(), shape);
  std::ranges::stable_sort(*groups, {}, &AxisGroup::place);
  Order order;
  Shape stored;
  for (const AxisGroup& group : *groups) {
    for (int axis = group.first; axis < group.last; ++axis) {
      order.push_back(axis);
      stored.push_back(shape[axis]);
    }
  }
  return {reshape(stored_, stored), order};
}

}  // namespace tare::onnx
