#pragma once

#include <tare/data/text.h>

namespace tare::data {

/// Gives the words of a text one by one, without copying those that need no change.
class Words {
 public:
  Words(std::string_view text, const WordOptions& options) : rest_(text), options_(options) {}

  /// Returns the next word, or an empty view at the end. The view is valid until the next call.
  std::string_view next();

 private:
  std::size_t word_bytes() const;
  std::string_view lowered(std::string_view word);

  std::string_view rest_;
  WordOptions options_;
  std::string lowered_;
};

}  // namespace tare::data
