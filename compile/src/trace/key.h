// How the parts of a trace are spelt in its key.
#pragma once

#include <bit>

#include "program/program.h"

namespace tare {

using Key = std::vector<std::uint64_t>;

/// Takes integers, enumerators, doubles, pointers and devices.
template <class... Values>
void spell(Key& key, const Values&... values) {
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

inline void spell_text(Key& key, std::string_view words) {
  key.push_back(std::hash<std::string_view>()(words));
}

inline void spell_view(Key& key, int buffer, const TensorSpec& spec, std::int64_t offset) {
  spell(key,
        std::uint64_t{static_cast<std::uint32_t>(buffer)} << 16U | static_cast<unsigned>(spec.dtype) << 8U |
            static_cast<unsigned>(spec.shape.rank()),
        offset);
  for (int axis = 0; axis < spec.shape.rank(); ++axis)
    spell(key, spec.shape.begin()[axis], spec.strides.begin()[axis]);
}

/// Moves `next` past it.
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

class KeyAttributes final : public Attributes {
 public:
  explicit KeyAttributes(Key& key) : key_(key) {}

 private:
  void receive(std::string_view /*name*/, const Value& value) override {
    if (const auto* list = std::get_if<std::span<const std::int64_t>>(&value)) {
      spell(key_, list->size());
      key_.insert(key_.end(), list->begin(), list->end());
    } else if (const auto* words = std::get_if<std::string_view>(&value)) {
      spell_text(key_, *words);
    } else if (const auto* real = std::get_if<double>(&value)) {
      spell(key_, *real);
    } else {
      spell(key_, std::get<std::int64_t>(value));
    }
  }

  Key& key_;
};

}  // namespace tare
