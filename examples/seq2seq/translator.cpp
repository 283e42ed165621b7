#include "translator.h"

#include <map>
#include <numeric>

namespace seq2seq {

using Cell = nn::Recurrent::Cell;

Language Language::of(const std::vector<std::string>& texts, const std::string& unit) {
  std::map<std::string, std::int64_t> counts;
  for (const std::string& text : texts) {
    for (const std::string& token : tokens_of(text, unit)) ++counts[token];
  }
  Tokens tokens;
  for (const auto& entry : counts) tokens.push_back(entry.first);
  std::ranges::stable_sort(tokens, std::greater(), [&](const std::string& token) { return counts[token]; });
  tokens.resize(std::min<std::size_t>(tokens.size(), 30'000));
  // These contain a space, so no real token can equal them.
  tokens.insert(tokens.begin(), {"<the end>", "<not known>"});
  return {unit, data::Vocabulary(tokens, {.unknown = 1})};
}

Ids Language::ids_of(const std::string& text) const {
  Ids ids;
  for (const std::string& token : tokens_of(text, unit)) ids.push_back(vocabulary.id(token));
  return ids;
}

Translator::Translator(Language source, Language target, const std::string& cell, std::int64_t units)
    : source(std::move(source)),
      target(std::move(target)),
      model({cell == "lstm" ? Cell::lstm : Cell::gru, units, this->source.vocabulary.size(),
             this->target.vocabulary.size()}) {}

void Translator::save(const std::string& path) const {
  nn::save(model, path,
           {.metadata = {{"cell", model.sizes.cell == Cell::lstm ? "lstm" : "gru"},
                         {"units", std::to_string(model.sizes.units)},
                         {"source_unit", source.unit},
                         {"target_unit", target.unit}},
            .vocabularies = {{"source", source.vocabulary}, {"target", target.vocabulary}}});
}

Translator Translator::load(const std::string& path) {
  const nn::WeightsInfo file = nn::inspect(path);
  const auto entry = [&](const auto& entries, const std::string& name) {
    if (!entries.contains(name))
      throw FileError(path + ": the file has no '" + name + "', so this program did not save it");
    return entries.at(name);
  };
  const auto language = [&](const std::string& side) {
    return Language{entry(file.metadata, side + "_unit"), entry(file.vocabularies, side)};
  };
  Translator loaded(language("source"), language("target"), entry(file.metadata, "cell"),
                    std::atoll(entry(file.metadata, "units").c_str()));
  nn::load(loaded.model, path);
  return loaded;
}

std::vector<Tokens> Translator::translate(const std::vector<std::string>& texts,
                                          std::int64_t beam_width) const {
  std::vector<Ids> sources;
  for (const std::string& text : texts) sources.push_back(source.ids_of(text));
  std::vector<std::size_t> order(texts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return sources[i].size(); });

  const NoGrad no_grad;
  const auto step = [&](const Tensor& tokens, Fields& state) {
    return squeeze(model.decode(expand_dims(tokens, 1), state), 1);
  };
  std::vector<Tokens> results(texts.size());
  const std::size_t at_once = std::max<std::int64_t>(256 / beam_width, 1);
  for (std::size_t first = 0; first < order.size(); first += at_once) {
    std::vector<Ids> batch;
    for (std::size_t i = first; i < std::min(first + at_once, order.size()); ++i)
      batch.push_back(sources[order[i]]);
    const Fields encoded = model.encode(pad_sequences(batch).to(default_device()));
    const std::int64_t growth = source.unit == "word" && target.unit != "word" ? 16 : 4;
    const nn::SearchOptions options{end_token, end_token, 30 + growth * std::ssize(batch.back()), beam_width};
    const Tensor best =
        (beam_width == 1 ? nn::greedy_search : nn::beam_search)(step, encoded, options).tokens;
    for (std::int64_t row = 0; row < std::ssize(batch); ++row) {
      for (const auto id :
           slice(best[row], 0, {.stop = best.lengths()[row].item<std::int64_t>()}).to_vector<std::int64_t>())
        results[order[first + row]].push_back(target.vocabulary.word(id));
    }
  }
  return results;
}

}  // namespace seq2seq
