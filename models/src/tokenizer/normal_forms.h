// Unicode's normal forms, applied only to the characters that the `tokenizers` library knows. utf8proc
// supplies the data. Its normalisation function is not used, because that takes quadratic time on a long run
// of combining marks.
#pragma once

#include <string>
#include <string_view>

namespace tare::models::tokens {

struct NormalForm {
  bool is_compatible;  ///< The K of NFKC.
  bool is_composed;
};

inline constexpr NormalForm nfd{false, false}, nfc{false, true}, nfkd{true, false}, nfkc{true, true};

std::string in_form(std::string_view text, NormalForm form);

}  // namespace tare::models::tokens
