// Encodes the parts of a trace as the 64-bit words of its cache key.
#pragma once

#include <bit>

#include "program/program.h"

namespace tare {

using Key = std::vector<std::uint64_t>;

/// Appends one word for each value. Accepts integers, enumerators, doubles, pointers and devices.
template <class... Values>
void add_to_key(Key& key, const Values&... values) {
  const auto word = []<class T>(const T& value) -> std::uint64_t {
    if constexpr (std::is_same_v<T, Device>) {
      return value.is_cpu() ? 0 : value.index + 1;
    } else if constexpr (std::is_pointer_v<T> || std::is_floating_point_v<T>) {
      return std::bit_cast<std::uint64_t>(value);
    } else {
      return static_cast<std::uint64_t>(value);
    }
  };
  (key.push_back(word(values)), ...);
}

inline void add_text_to_key(Key& key, std::string_view words) {
  key.push_back(std::hash<std::string_view>()(words));
}

inline void add_view_to_key(Key& key, int buffer, const TensorSpec& spec, std::int64_t offset) {
  add_to_key(key,
             std::uint64_t{static_cast<std::uint32_t>(buffer)} << 16U |
                 static_cast<unsigned>(spec.dtype) << 8U | static_cast<unsigned>(spec.shape.rank()),
             offset);
  for (int axis = 0; axis < spec.shape.rank(); ++axis)
    add_to_key(key, spec.shape.begin()[axis], spec.strides.begin()[axis]);
}

/// Decodes a view that add_view_to_key() appended, and advances `next` past it.
inline View read_view(const std::uint64_t*& next) {
  const std::uint64_t head = *next++;
  View view{static_cast<int>(head >> 16U), {static_cast<DType>(head >> 8U & 0xFFU)}};
  view.spec.offset = static_cast<std::int64_t>(*next++);
  for (std::uint64_t axis = 0; axis < (head & 0xFFU); ++axis) {
    view.spec.shape.push_back(static_cast<std::int64_t>(*next++));
    view.spec.strides.push_back(static_cast<std::int64_t>(*next++));
  }
  return view;
}

/// Appends an op's attributes to a key.
class KeyAttributes final : public Attributes {
 public:
  explicit KeyAttributes(Key& key) : key_(key) {}

 private:
  void receive(std::string_view /*name*/, const Value& value) override {
    if (const auto* list = std::get_if<std::span<const std::int64_t>>(&value)) {
      add_to_key(key_, list->size());
      key_.insert(key_.end(), list->begin(), list->end());
    } else if (const auto* words = std::get_if<std::string_view>(&value)) {
      add_text_to_key(key_, *words);
    } else if (const auto* real = std::get_if<double>(&value)) {
      add_to_key(key_, *real);
    } else {
      add_to_key(key_, std::get<std::int64_t>(value));
    }
  }

  Key& key_;
};

}  // namespace tare
