#pragma once

#include <string>
#include <string_view>

namespace tare::models {

/// Replaces every occurrence of `from`, which must not be empty, in one pass from left to right.
inline void replace_all(std::string& text, std::string_view from, std::string_view to) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, done)) {
    result.append(text, done, at - done).append(to);
    done = at + from.size();
  }
  if (done > 0) text = result.append(text, done);
}

}  // namespace tare::models
