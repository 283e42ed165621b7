// The op behind sort(), argsort() and topk().
#pragma once

#include <cstring>

#include "base/portable.h"
#include "common/checks.h"

namespace tare {

/// An element being sorted. Its position breaks ties, so every sorting algorithm gives the stable order.
template <class T>
struct SortItem {
  using Key = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

  /// Makes an item whose key is an unsigned number that increases in the requested order.
  TARE_PORTABLE static SortItem of(T value, std::int64_t position, bool descending) {
    constexpr Key sign = Key{1} << (8 * sizeof(Key) - 1);
    Key bits = 0;
    if (value != 0) std::memcpy(&bits, &value, sizeof(Key));  // The two zeros are equal.
    const Key rising = std::is_floating_point_v<T> && value < 0 ? ~bits : bits ^ sign;
    return {value != value ? ~Key{0} : descending ? ~rising : rising, static_cast<std::uint32_t>(position)};
  }

  TARE_PORTABLE bool operator<(const SortItem& other) const {
    if constexpr (sizeof(Key) == 4) {
      return (std::uint64_t{key} << 32U | position) < (std::uint64_t{other.key} << 32U | other.position);
    } else {
      return key != other.key ? key < other.key : position < other.position;
    }
  }

  Key key;
  std::uint32_t position;
};

/// Asks for the first `wanted` elements, in sorted order, of each of `rows` rows of `length` elements.
struct SortProblem {
  std::int64_t rows, length, wanted;
  bool descending;
};

/// ([..., length]) -> the int64 positions, [..., wanted], of the first elements of each sorted row
struct Argsort : Op {
  Argsort(std::string_view op, std::int64_t wanted, bool descending)
      : op(op), wanted(wanted), descending(descending) {}

  std::string_view name() const override { return op; }
  void attributes(Attributes& list) const override {
    list.add("wanted", wanted).add("descending", descending);
  }
  Traits traits() const override { return {.differentiable = false}; }
  AxisMap axes(const Signature& signature, int /*input*/) const override {
    return AxisMap::kept(signature.inputs[0].shape.rank() - 1);
  }
  Specs infer(const Specs& inputs) const override {
    Shape shape = inputs[0].shape;
    if (shape[-1] > INT32_MAX) {
      fail<ShapeError>("{}: got an axis of {} elements, expected at most {}", op, shape[-1], INT32_MAX);
    }
    shape[-1] = wanted;
    return {TensorSpec::dense(shape, int64)};
  }

  /// Room for two copies of each key with its position.
  std::size_t workspace_bound(const Signature& signature) const override {
    return 4 * sizeof(std::int64_t) * signature.inputs[0].shape.elements();
  }

  SortProblem problem(const Signature& signature) const {
    const Shape& shape = signature.inputs[0].shape;
    return {shape.elements() / shape[-1], shape[-1], wanted, descending};
  }

  std::string_view op;
  std::int64_t wanted;
  bool descending;
};

}  // namespace tare
