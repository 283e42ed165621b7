// Throws an exception with a formatted message.
#pragma once

#include <fmt/format.h>
#include <tare/core/error.h>

namespace tare::models {

template <class E, class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> pattern, Args&&... args) {
  throw E(fmt::format(pattern, std::forward<Args>(args)...));
}

}  // namespace tare::models
