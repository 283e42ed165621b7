// Readers number the classes that they find, so two of them may give one word different ids.
#pragma once

#include <tare/data/dataset.h>
#include <tare/data/vocabulary.h>

#include <map>

namespace tare::data {

struct Numbering {
  Vocabulary words;  ///< Empty for a column of numbers.
  bool is_target = false;
  bool are_names = false;  ///< The words name columns, which another file may call something else.
};
/// By what is numbered, as in "the column 'species'".
using Categories = std::map<std::string, Numbering>;

Categories categories_of(const Dataset& data);
/// A ValueError if both number something, but differently. The strings are for its message.
void require_same_ids(std::string_view call, std::string_view first, const Categories& of_first,
                      std::string_view second, const Categories& of_second);

}  // namespace tare::data
