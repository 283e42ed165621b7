// Tare does not run Jinja. It recognises templates that write ChatML, whatever their spacing and quoting, and
// refuses any template that does more.
#include <tare/models/chat.h>

#include <algorithm>

#include "basics/errors.h"
#include "basics/replace_all.h"

namespace tare::models {
namespace {

constexpr std::string_view jinja_spaces = " \t\r\n";

/// Removes a quoted string literal from the front of `code`, and returns its value.
std::string take_literal(std::string_view& code) {
  const char quote = code[0];
  std::string value;
  std::size_t i = 1;
  for (; i < code.size() && code[i] != quote; ++i) {
    const bool is_escape = code[i] == '\\' && i + 1 < code.size();
    const char c = is_escape ? code[++i] : code[i];
    // An unknown escape keeps its backslash, so the template will not match ChatML.
    if (is_escape && c != 'n' && c != '\'' && c != '"') value += '\\';
    value += is_escape && c == 'n' ? '\n' : c;
  }
  code.remove_prefix(std::min(i + 1, code.size()));
  return value;
}

/// Rewrites a template in a canonical form, so that equivalent templates compare equal. Tags lose their
/// spaces, literals go between backticks, adjacent literals and outputs are joined, and whitespace that
/// transformers' Jinja settings would trim is removed.
std::string canonical(std::string_view code) {
  std::string out;
  const auto skip = [&](std::string_view characters) {
    code.remove_prefix(std::min(code.find_first_not_of(characters), code.size()));
  };
  if (code.ends_with('\n')) code.remove_suffix(1);
  while (!code.empty()) {
    const std::size_t tag = std::min({code.find("{%"), code.find("{{"), code.size()});
    std::string_view text = code.substr(0, tag);
    code.remove_prefix(tag);
    const bool is_block = code.starts_with("{%"), trims_before = code.size() > 2 && code[2] == '-';
    if (trims_before) text = text.substr(0, text.find_last_not_of(jinja_spaces) + 1);
    const std::size_t indent = text.find_last_not_of(" \t") + 1;
    if (is_block && (indent == 0 || text[indent - 1] == '\n')) text = text.substr(0, indent);
    if (!text.empty()) out += fmt::format("{{{{`{}`}}}}", text);
    if (code.empty()) break;

    out += code.substr(0, 2);
    code.remove_prefix(trims_before ? 3 : 2);
    const std::string_view end = is_block ? "%}" : "}}";
    for (skip(jinja_spaces); !code.empty() && !code.starts_with(end); skip(jinja_spaces)) {
      if (code[0] == '\'' || code[0] == '"') {
        out += '`' + take_literal(code) + '`';
      } else {
        out += code[0];
        code.remove_prefix(1);
      }
    }
    code.remove_prefix(std::min(end.size(), code.size()));
    if (out.ends_with('-')) {
      out.pop_back();
      skip(jinja_spaces);
    } else if (is_block && code.starts_with('\n')) {
      code.remove_prefix(1);
    }
    out += end;
  }
  for (const auto& [from, to] :
       {std::pair{"[`role`]", ".role"}, {"[`content`]", ".content"}, {"}}{{", "+"}, {"`+`", ""}})
    replace_all(out, from, to);
  return out;
}

bool take(std::string_view& rest, std::string_view start) {
  const bool is_there = rest.starts_with(start);
  if (is_there) rest.remove_prefix(start.size());
  return is_there;
}

std::optional<ChatFormat> as_chatml(std::string_view rest, const Tokenizer& tokenizer) {
  ChatFormat format;
  take(rest, "{%ifnotadd_generation_promptisdefined%}{%setadd_generation_prompt=false%}{%endif%}");
  if (const auto bos = tokenizer.special_tokens().bos; take(rest, "{{bos_token}}") && bos)
    format.start = tokenizer.token_of(*bos);
  if (!take(rest, "{%formessageinmessages%}")) return std::nullopt;
  if (take(rest, "{%ifloop.firstandmessages[0].role!=`system`%}{{`<|im_start|>system\n")) {
    format.default_system = rest.substr(0, std::min(rest.find("<|im_end|>"), rest.find_first_of("`\\")));
    rest.remove_prefix(format.default_system.size());
    if (format.default_system.empty() || !take(rest, "<|im_end|>\n`}}{%endif%}")) return std::nullopt;
  }
  const bool is_chatml = rest ==
                         "{{`<|im_start|>`+message.role+`\n`+message.content+`<|im_end|>\n`}}{%endfor%}"
                         "{%ifadd_generation_prompt%}{{`<|im_start|>assistant\n`}}{%endif%}";
  return is_chatml ? std::optional(format) : std::nullopt;
}

}  // namespace

ChatFormat chat_format(const Tokenizer& tokenizer) {
  constexpr std::size_t longest_chatml = 1 << 14;
  const std::string& code = tokenizer.chat_template();
  if (const auto format =
          code.size() <= longest_chatml ? as_chatml(canonical(code), tokenizer) : std::nullopt)
    return *format;
  refuse<ValueError>(
      "{}; give the chat format yourself, as a models::ChatFormat or with --chat-format",
      code.empty() ? "the model has no chat template"
                   : "the model's chat template is not plain ChatML, which is the only one that Tare reads");
}

}  // namespace tare::models
