#include "tokenizer/document.h"

#include <nlohmann/json.hpp>

#include "basics/errors.h"

namespace tare::models::tokens {
namespace {

using Json = nlohmann::json;

/// Builds the JSON tree of a file. Tokens and merges go to Entries instead, because making JSON nodes of them
/// would double the loading time.
class TreeBuilder final : public nlohmann::json_sax<Json> {
 public:
  TreeBuilder(const File& file, Document::Kind kind, Json& root, Entries& entries)
      : file_(file), kind_(kind), root_(root), entries_(entries) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  bool number_float(double value, const std::string&) override { return add(value); }
  bool binary(Json::binary_t&) override { return false; }

  bool number_unsigned(std::uint64_t value) override {
    if (place_ != Place::vocabulary || value >= id_limit) return add(value);
    entries_.add_token(key_, static_cast<Id>(value));
    return true;
  }

  bool string(std::string& value) override {
    if (place_ == Place::merge) {
      entries_.merges.push_back(value);
      return true;
    }
    return (place_ == Place::merges && entries_.add_merge(value)) || add(value);
  }

  bool key(std::string& name) override {
    key_ = name;
    if (open_.size() == 1) is_in_model_ = kind_ == Document::Kind::tokenizer && name == "model";
    return true;
  }

  bool start_object(std::size_t) override {
    const bool is_vocabulary = kind_ == Document::Kind::vocabulary || is_at_model_member("vocab");
    open(Json::object());
    if (is_vocabulary) place_ = Place::vocabulary;
    return true;
  }

  bool start_array(std::size_t) override {
    if (place_ == Place::merges) {
      place_ = Place::merge;
      merge_start_ = entries_.merges.size();
      return true;
    }
    const bool is_merges = is_at_model_member("merges");
    open(Json::array());
    if (is_merges) place_ = Place::merges;
    return true;
  }

  bool end_object() override { return close(); }

  bool end_array() override {
    if (place_ != Place::merge) return close();
    if (entries_.merges.size() != merge_start_ + 2) refuse_entry();
    place_ = Place::merges;
    return true;
  }

  bool parse_error(std::size_t position, const std::string&, const Json::exception&) override {
    refuse<FileError>("{}: the JSON is malformed at byte {}", file_.path, position);
  }

 private:
  enum class Place : std::uint8_t { tree, vocabulary, merges, merge };

  bool is_at_model_member(std::string_view name) const {
    return is_in_model_ && open_.size() == 2 && key_ == name;
  }

  [[noreturn]] void refuse_entry() const {
    if (place_ != Place::vocabulary) refuse<FileError>("{}: each merge must be two tokens", file_.path);
    refuse<FileError>("{}: the id of \"{}\" must be a whole number from 0 to {}", file_.path, key_,
                      id_limit - 1);
  }

  Json& insert(Json value) {
    if (place_ != Place::tree) refuse_entry();
    if (open_.empty()) return root_ = std::move(value);
    Json& parent = *open_.back();
    return (parent.is_array() ? parent.emplace_back() : parent[key_]) = std::move(value);
  }

  bool add(Json value) {
    insert(std::move(value));
    return true;
  }

  void open(Json container) {
    constexpr std::size_t deepest = 64;  // The code that reads the tree is recursive.
    if (open_.size() == deepest) refuse<FileError>("{}: the JSON is nested too deeply", file_.path);
    open_.push_back(&insert(std::move(container)));
  }

  bool close() {
    open_.pop_back();
    place_ = Place::tree;
    return true;
  }

  const File& file_;
  Document::Kind kind_;
  Json& root_;
  Entries& entries_;
  std::vector<Json*> open_;
  std::string key_;
  Place place_ = Place::tree;
  bool is_in_model_ = false;
  std::size_t merge_start_ = 0;
};

}  // namespace

Document::Document(const File& file, Kind kind) {
  const auto tree = std::make_shared<Json>();
  TreeBuilder builder(file, kind, *tree, entries);
  Json::sax_parse(file.bytes, &builder);
  json = tree;
  root = Field(*json, file.path);
  if (!root.is_object()) root.refuse_as_damaged("must be an object");
}

}  // namespace tare::models::tokens
