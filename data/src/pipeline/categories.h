// Checks that data sets agree on their class ids. Each reader numbers the classes that it finds, so two
// readers may give the same word different ids.
#pragma once

#include <tare/data/dataset.h>
#include <tare/data/vocabulary.h>

#include <map>

namespace tare::data {

struct Numbering {
  Vocabulary words;  ///< Empty for a column of numbers.
  bool is_target = false;
  bool are_names = false;  ///< The words are column names, which another file may spell differently.
};
/// The key describes what is numbered, such as "the column 'species'".
using Categories = std::map<std::string, Numbering>;

Categories categories_of(const Dataset& data);
/// Throws a ValueError if two data sets number the same thing differently. The strings are for the message.
void require_same_ids(std::string_view call, std::string_view first, const Categories& of_first,
                      std::string_view second, const Categories& of_second);

}  // namespace tare::data
