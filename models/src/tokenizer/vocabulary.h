// Stores tokens and merges in a few large blocks, because an allocation for each would dominate the loading
// time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tare::models::tokens {

using Id = std::uint32_t;

/// Far above any published vocabulary's size. It limits the memory that a damaged file can make a table use.
inline constexpr Id id_limit = 1 << 22;

class StringList {
 public:
  void push_back(std::string_view text) {
    bytes_ += text;
    bounds_.push_back(bytes_.size());
  }
  std::size_t size() const { return bounds_.size() - 1; }
  std::string_view operator[](std::size_t i) const {
    return {bytes_.data() + bounds_[i], bounds_[i + 1] - bounds_[i]};
  }

 private:
  std::string bytes_;
  std::vector<std::size_t> bounds_ = {0};
};

/// The tokens and merges, in the order in which a file lists them.
struct Entries {
  StringList tokens;
  std::vector<Id> ids;  ///< The id of each token, which is below id_limit.
  StringList merges;    ///< Each merge's left token and then its right token, in order of rank.

  void add_token(std::string_view token, Id id);
  /// Adds a merge of the form "left right". Returns false if the line has any other form.
  bool add_merge(std::string_view line);
};

class Vocabulary {
 public:
  /// If a token is listed twice, its last id wins.
  explicit Vocabulary(const Entries& entries);

  std::optional<Id> id_of(std::string_view token) const;
  std::optional<std::string_view> token_of(Id id) const;
  Id count() const { return count_; }
  /// Returns one more than the largest id.
  Id end() const { return static_cast<Id>(entry_of_id_.size()); }
  std::size_t longest_token() const { return longest_token_; }

 private:
  static constexpr std::uint32_t none = ~0U;

  /// Returns the slot that holds the token, or else the empty slot where it would go.
  std::size_t slot_of(std::string_view token) const;

  StringList tokens_;
  std::vector<Id> ids_;
  std::vector<std::uint32_t> slots_;  ///< A hash table of entries, with linear probing.
  std::vector<std::uint32_t> entry_of_id_;
  Id count_ = 0;
  std::size_t longest_token_ = 0;
};

}  // namespace tare::models::tokens
