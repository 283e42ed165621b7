#include "pairs.h"

#include <fmt/core.h>
#include <tare/core/error.h>
#include <tare/data/text.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "../characters.h"

Pairs read_pairs(const std::string& path, const tare::data::CsvOptions& options) {
  Pairs pairs;
  for (const auto& [fields, line] : tare::data::read_rows(path, options)) {
    if (fields.size() < 2 || std::ranges::count(fields, "") > 0) {
      throw tare::FileError(
          fmt::format("{}, line {}: expected a source, a tab and a target, but {}", path, line,
                      fields.size() < 2 ? "there is no tab before a target" : "a column is empty"));
    }
    pairs.push_back({fields[0], {fields.begin() + 1, fields.end()}});
  }
  if (pairs.empty()) throw tare::FileError(path + ": the file holds no pairs");
  return pairs;
}

Pairs read_cmu_dictionary(const std::string& path) {
  Pairs pairs;
  for (const tare::data::Sample& sample : tare::data::text_lines(path)) {
    std::istringstream line(tare::data::to_text(sample.inputs));
    if (std::string word, phonemes; line >> word && std::getline(line >> std::ws, phonemes)) {
      pairs.push_back({word.substr(0, word.find('(', 1)), {phonemes}});
    }
  }
  return pairs;
}

Pairs merged(const Pairs& pairs) {
  Pairs all;
  std::map<std::string, std::size_t> place;
  for (const Pair& pair : pairs) {
    const auto [found, is_new] = place.try_emplace(pair.source, all.size());
    if (is_new) all.push_back({pair.source, {}});
    std::ranges::copy(pair.targets, std::back_inserter(all[found->second].targets));
  }
  return all;
}

Pairs hold_out(Pairs& pairs) {
  const Pairs sources = merged(pairs);
  if (sources.size() < 2)
    throw tare::ValueError("there must be two different sources, to train on one and test on the other");
  const std::size_t count = std::clamp<std::size_t>(sources.size() / 20, 1, 5000);
  Pairs held;
  std::set<std::string> names;
  for (std::size_t i = 0; i < count; ++i)
    names.insert(held.emplace_back(sources[i * sources.size() / count]).source);
  std::erase_if(pairs, [&](const Pair& pair) { return names.contains(pair.source); });
  return held;
}

Tokens tokens_of(const std::string& text, const std::string& unit) {
  return unit == "word" ? tare::data::split_words(text) : split_characters(text);
}

std::string joined(const Tokens& tokens, const std::string& unit) {
  std::string text;
  for (const std::string& token : tokens) text += (text.empty() || unit != "word" ? "" : " ") + token;
  return text;
}
