#pragma once

#include <tare/models/tokenizer.h>

#include "tokenizer/field.h"

namespace tare::models::tokens {

/// Truncates the ids of one text or two, and puts the special tokens around them.
class PostProcessor {
 public:
  /// One part of a template: either the index of a text, or special tokens.
  struct Part {
    std::optional<std::size_t> text = {};
    Ids special = {};
    std::int64_t type = 0;
  };
  using Template = std::vector<Part>;

  static PostProcessor read(const Field& definition);
  static PostProcessor bert(Id cls, Id sep);
  static PostProcessor roberta(Id cls, Id sep);
  /// Returns a post-processor that puts the ids `before` and `after` around each text.
  static PostProcessor enclosing(const Ids& before, const Ids& after);

  EncodedPair operator()(std::vector<Ids> texts, const EncodeOptions& options, bool truncates_left) const;

 private:
  PostProcessor(Template single, Template pair) : single_(std::move(single)), pair_(std::move(pair)) {}

  static PostProcessor read_step(const Field& step);

  Template single_, pair_;
};

}  // namespace tare::models::tokens
