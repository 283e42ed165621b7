#include "pipeline/categories.h"

#include "base/fail.h"
#include "pipeline/stage.h"
#include "text/utf8.h"

namespace tare::data {

Categories categories_of(const Dataset& data) {
  Categories all;
  Stage::of(data).visit(
      [&](const Stage& stage) { all.insert(stage.categories.begin(), stage.categories.end()); });
  return all;
}

void require_same_ids(std::string_view call, std::string_view first, const Categories& of_first,
                      std::string_view second, const Categories& of_second) {
  for (const auto& [subject, numbering] : of_first) {
    const auto found = of_second.find(subject);
    if (found == of_second.end()) continue;
    const Vocabulary &a = numbering.words, &b = found->second.words;
    const auto refuse = [&, &what = subject](const std::string& here, const std::string& there) {
      fail<ValueError>("{}: in {}, {} in {}, but {} in {}; read both with the same option `like`", call, what,
                       here, first, there, second);
    };
    if (a.size() == 0 && b.size() > 0) refuse("there are numbers", "words");
    if (a.size() > 0 && b.size() == 0) refuse("there are words", "numbers");
    for (std::int64_t id = 0; id < a.size(); ++id) {
      const std::string& word = a.word(id);
      if (b.contains(word) && b.id(word) != id)
        refuse(text("{} is {}", shown(word), id), text("{}", b.id(word)));
    }
    for (std::int64_t id = 0; id < std::min(a.size(), b.size()) && !numbering.are_names; ++id) {
      if (a.word(id) != b.word(id))
        refuse(text("{} stands for {}", id, shown(a.word(id))), "for " + shown(b.word(id)));
    }
  }
}

}  // namespace tare::data
