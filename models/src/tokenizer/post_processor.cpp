#include "tokenizer/post_processor.h"

#include <algorithm>

#include "basics/errors.h"

namespace tare::models::tokens {
namespace {

using Part = PostProcessor::Part;

/// Returns the id from a JSON pair of the form [token, id].
Id id_of_pair(const Field& pair) {
  const std::vector<Field> items = pair.items();
  if (items.size() != 2) pair.refuse_as_damaged("must be a token and its id");
  return items[1].id();
}

Part read_part(const Field& part, const Field& special_tokens, std::size_t text_count) {
  if (const Field sequence = part["Sequence"]) {
    const std::string& name = sequence["id"].text();
    if (name != "A" && (name != "B" || text_count < 2))
      sequence["id"].refuse_as_damaged(
          "names no text of this template; expected A, or B in the template for a pair");
    return {.text = name == "A" ? 0 : 1, .type = sequence["type_id"].id()};
  }
  const Field token = part["SpecialToken"], ids = special_tokens[token["id"].text()]["ids"];
  if (!ids) ids.refuse_as_damaged("is missing");
  Part special{.type = token["type_id"].id()};
  for (const Field& id : ids.items()) special.special.push_back(id.id());
  return special;
}

PostProcessor::Template read_template(const Field& parts, const Field& special_tokens,
                                      std::size_t text_count) {
  if (!parts) parts.refuse_as_damaged("is missing");
  PostProcessor::Template result;
  for (const Field& part : parts.items()) result.push_back(read_part(part, special_tokens, text_count));
  return result;
}

void shorten(Ids& ids, std::int64_t length, bool from_left) {
  const std::int64_t excess = std::max<std::int64_t>(std::ssize(ids) - length, 0);
  const auto first = from_left ? ids.begin() : ids.end() - excess;
  ids.erase(first, first + excess);
}

/// For a pair, the shorter text keeps up to half of `room`, and the longer text gets the rest.
void truncate_texts(std::vector<Ids>& texts, std::int64_t room, bool from_left) {
  if (texts.size() == 1) return shorten(texts[0], room, from_left);
  const std::size_t shorter = texts[0].size() <= texts[1].size() ? 0 : 1;
  shorten(texts[shorter], room / 2, from_left);
  shorten(texts[1 - shorter], room - std::ssize(texts[shorter]), from_left);
}

std::int64_t room_for_text(const PostProcessor::Template& parts, const EncodeOptions& options) {
  std::int64_t special = 0;
  for (const Part& part : parts) special += options.add_special_tokens ? std::ssize(part.special) : 0;
  if (*options.max_length < special) {
    refuse<ValueError>("max_length is {}, but must be at least {}, the number of special tokens",
                       *options.max_length, special);
  }
  return *options.max_length - special;
}

}  // namespace

PostProcessor PostProcessor::bert(Id cls, Id sep) {
  const Part start{.special = {cls}}, first{.text = 0}, end{.special = {sep}};
  return {{start, first, end}, {start, first, end, {.text = 1, .type = 1}, {.special = {sep}, .type = 1}}};
}

PostProcessor PostProcessor::roberta(Id cls, Id sep) {
  const Part start{.special = {cls}}, first{.text = 0}, end{.special = {sep}};
  return {{start, first, end}, {start, first, end, end, {.text = 1}, end}};
}

PostProcessor PostProcessor::enclosing(const Ids& before, const Ids& after) {
  const Part start{.special = before}, first{.text = 0}, end{.special = after};
  return {{start, first, end},
          {start,
           first,
           end,
           {.special = before, .type = 1},
           {.text = 1, .type = 1},
           {.special = after, .type = 1}}};
}

PostProcessor PostProcessor::read_step(const Field& step) {
  const std::string& type = step["type"].text();
  if (type == "BertProcessing") return bert(id_of_pair(step["cls"]), id_of_pair(step["sep"]));
  if (type == "RobertaProcessing") return roberta(id_of_pair(step["cls"]), id_of_pair(step["sep"]));
  if (type != "TemplateProcessing") step.refuse_as_unsupported("the post-processor " + type);
  return {read_template(step["single"], step["special_tokens"], 1),
          read_template(step["pair"], step["special_tokens"], 2)};
}

PostProcessor PostProcessor::read(const Field& definition) {
  std::vector<Field> steps = steps_of(definition, "processors");
  // ByteLevel only adjusts character offsets, which Tare does not report.
  std::erase_if(steps, [](const Field& step) { return step["type"].text() == "ByteLevel"; });
  if (steps.size() > 1) {
    definition.refuse_as_unsupported(
        fmt::format("the post-processor {} after {}", steps[1]["type"].text(), steps[0]["type"].text()));
  }
  return steps.empty() ? enclosing({}, {}) : read_step(steps[0]);
}

EncodedPair PostProcessor::operator()(std::vector<Ids> texts, const EncodeOptions& options,
                                      bool truncates_left) const {
  const Template& parts = texts.size() == 1 ? single_ : pair_;
  if (options.max_length) truncate_texts(texts, room_for_text(parts, options), truncates_left);
  EncodedPair result;
  for (const Part& part : parts) {
    if (!part.text && !options.add_special_tokens) continue;
    const Ids& ids = part.text ? texts[*part.text] : part.special;
    result.ids.insert(result.ids.end(), ids.begin(), ids.end());
    result.type_ids.resize(result.ids.size(), part.type);
  }
  return result;
}

}  // namespace tare::models::tokens
