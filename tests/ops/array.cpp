#include "ops/array.h"

#include <stdexcept>

namespace tare::test {

void for_each_index(const Shape& shape, const std::function<void(const Index&)>& f) {
  Index index(shape.rank());
  for (std::int64_t left = shape.elements(); left > 0; --left) {
    f(index);
    for (int axis = shape.rank() - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) index[axis] = 0;
  }
}

Array Array::of(const Shape& shape, const std::function<double(const Index&)>& f) {
  Array array{shape};
  for_each_index(shape, [&](const Index& index) { array.values.push_back(f(index)); });
  return array;
}

std::size_t Array::offset(const Index& index) const {
  std::size_t offset = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t position = shape[axis] == 1 ? 0 : index.at(index.size() - shape.rank() + axis);
    if (position < 0 || position >= shape[axis]) throw std::out_of_range("a reference left its array");
    offset = offset * shape[axis] + position;
  }
  return offset;
}

}  // namespace tare::test
