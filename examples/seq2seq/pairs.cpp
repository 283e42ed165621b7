#include "pairs.h"

#include <fmt/core.h>
#include <iconv.h>
#include <tare/core/error.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

namespace {

/// As UTF-8 with no byte-order mark, and with "\n" for every kind of line end.
std::string read_text(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path))
    throw tare::FileError(
        fmt::format("{}: cannot read the file: {}", path, std::strerror(file ? EISDIR : errno)));
  std::string raw(std::istreambuf_iterator<char>(file), {});

  iconv_t converter =
      iconv_open("UTF-8", raw.starts_with("\xFF\xFE") || raw.starts_with("\xFE\xFF") ? "UTF-16" : "UTF-8");
  std::string text(2 * raw.size(), '\0');
  char* from = raw.data();
  char* to = text.data();
  std::size_t unread = raw.size();
  std::size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(std::strlen(text.c_str()));
  if (unread > 0 || text.data() + text.size() != to) {
    throw tare::FileError(fmt::format("{}, line {}: this is not UTF-8 text; save the file in that encoding",
                                      path, std::ranges::count(text, '\n') + 1));
  }

  std::string clean;
  for (std::size_t i = text.starts_with("\xEF\xBB\xBF") ? 3 : 0; i < text.size(); ++i) {
    if (text[i] != '\r' || text[i + 1] != '\n') clean += text[i] == '\r' ? '\n' : text[i];
  }
  return clean;
}

/// Without the spaces around it, or the quotes that a spreadsheet puts around one that holds a quote or a
/// comma.
std::string cleaned(std::string field) {
  field.erase(field.find_last_not_of(' ') + 1);
  field.erase(0, field.find_first_not_of(' '));
  if (field.size() < 2 || field.front() != '"' || field.back() != '"') return field;
  std::string inside;
  for (std::size_t i = 1; i + 1 < field.size(); ++i) {
    if (field[i] == '"') {
      ++i;
      if (field[i] != '"' || i + 1 == field.size()) return field;  // The quotes are the text's own.
    }
    inside += field[i];
  }
  return inside;
}

}  // namespace

Pairs read_pairs(const std::string& path) {
  Pairs pairs;
  std::istringstream lines(read_text(path));
  int number = 0;
  for (std::string line; ++number, std::getline(lines, line);) {
    std::vector<std::string> fields;
    std::istringstream parts(line);
    for (std::string field; std::getline(parts, field, '\t');) fields.push_back(cleaned(field));
    while (!fields.empty() && fields.back().empty()) fields.pop_back();
    if (fields.empty()) continue;
    if (fields.size() < 2 || std::ranges::count(fields, "") > 0) {
      throw tare::FileError(
          fmt::format("{}, line {}: expected a source, a tab and a target, but {}", path, number,
                      line.find('\t') == std::string::npos ? "there is no tab" : "a column is empty"));
    }
    pairs.push_back({fields[0], {fields.begin() + 1, fields.end()}});
  }
  if (pairs.empty()) throw tare::FileError(path + ": the file holds no pairs");
  return pairs;
}

Pairs read_cmu_dictionary(const std::string& path) {
  Pairs pairs;
  std::istringstream lines(read_text(path));
  for (std::string word, phonemes; lines >> word && std::getline(lines, phonemes);) {
    pairs.push_back({word.substr(0, word.find('(', 1)), {cleaned(phonemes)}});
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
  if (unit == "word") {
    std::istringstream words(text);
    return {std::istream_iterator<std::string>(words), {}};
  }
  Tokens characters;
  for (const char byte : text) {
    const bool continues = (byte & 0xC0) == 0x80 && !characters.empty();
    (continues ? characters.back() : characters.emplace_back()) += byte;
  }
  return characters;
}

std::string joined(const Tokens& tokens, const std::string& unit) {
  std::string text;
  for (const std::string& token : tokens) text += (text.empty() || unit != "word" ? "" : " ") + token;
  return text;
}
