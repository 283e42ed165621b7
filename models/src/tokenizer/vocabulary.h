// Tokens and merges, in a few large blocks, since an allocation for each would be most of the time to load.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tare::models::tokens {

using Id = std::uint32_t;

/// Far beyond any published vocabulary. It bounds what a damaged file can make a table by id take.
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

/// As a file lists them.
struct Entries {
  StringList tokens;
  std::vector<Id> ids;  ///< One for each token, and below id_limit.
  StringList merges;    ///< The left token and the right of each, in order of rank.

  void add_token(std::string_view token, Id id);
  /// From the form "left right". False if it has another.
  bool add_merge(std::string_view line);
};

class Vocabulary {
 public:
  /// A token that is listed twice has its last id.
  explicit Vocabulary(const Entries& entries);

  std::optional<Id> id_of(std::string_view token) const;
  std::optional<std::string_view> token_of(Id id) const;
  Id count() const { return count_; }
  /// One more than the largest id.
  Id end() const { return static_cast<Id>(entry_of_id_.size()); }
  std::size_t longest_token() const { return longest_token_; }

 private:
  static constexpr std::uint32_t none = ~0U;

  /// Where the token is, or else where it would go.
  std::size_t slot_of(std::string_view token) const;

  StringList tokens_;
  std::vector<Id> ids_;
  std::vector<std::uint32_t> slots_;  ///< A hash table of entries, with linear probing.
  std::vector<std::uint32_t> entry_of_id_;
  Id count_ = 0;
  std::size_t longest_token_ = 0;
};

}  // namespace tare::models::tokens
