// Byte-level BPE. A word starts as its bytes, and the adjacent pair with the lowest rank is merged
// repeatedly. A heap of the pairs and a linked list of the symbols make this O(n log n).
#include <algorithm>
#include <array>
#include <bit>
#include <memory_resource>

#include "basics/errors.h"
#include "tokenizer/byte_level.h"
#include "tokenizer/model.h"

namespace tare::models::tokens {
namespace {

constexpr std::uint32_t nothing = ~0U;

struct Merge {
  Id left = nothing, right = nothing, result = nothing;
  std::uint32_t rank = nothing;
};

/// A hash table with linear probing.
class MergeTable {
 public:
  explicit MergeTable(std::size_t count) : slots_(std::bit_ceil(2 * count + 1)) {}

  void insert(const Merge& merge) { slots_[slot_of(merge.left, merge.right)] = merge; }
  /// Returns the merge of two tokens. Its `result` is `nothing` if they do not merge.
  const Merge& find(Id left, Id right) const { return slots_[slot_of(left, right)]; }

 private:
  std::size_t slot_of(Id left, Id right) const {
    const std::uint64_t hash = (std::uint64_t{left} * id_limit + right) * 0x9E3779B97F4A7C15 >> 36;
    for (std::size_t probe = hash;; ++probe) {
      const std::size_t slot = probe & (slots_.size() - 1);
      const Merge& merge = slots_[slot];
      if (merge.result == nothing || (merge.left == left && merge.right == right)) return slot;
    }
  }

  std::vector<Merge> slots_;
};

/// The symbols of one word, which start as bytes and are merged into tokens.
class Symbols {
 public:
  Symbols(const MergeTable& merges, std::size_t capacity, std::pmr::memory_resource* memory)
      : merges_(merges), symbols_(memory), heap_(memory) {
    symbols_.reserve(capacity);
    heap_.reserve(2 * capacity);  // A merge removes one pair, and adds at most two.
  }

  void push_back(Id id) {
    const auto position = static_cast<std::uint32_t>(symbols_.size());
    symbols_.push_back({.id = id, .previous = position - 1, .next = position + 1});
    consider(position - 1);
  }

  void merge_all() {
    while (!heap_.empty()) {
      std::ranges::pop_heap(heap_, std::greater());
      const auto position = static_cast<std::uint32_t>(heap_.back());
      const auto rank = static_cast<std::uint32_t>(heap_.back() >> 32);
      heap_.pop_back();
      // A different rank means that the heap entry is stale.
      if (symbols_[position].rank == rank) merge_at(position);
    }
  }

  void append_to(Ids& ids) const {
    for (std::uint32_t i = 0; i < symbols_.size(); i = symbols_[i].next) ids.push_back(symbols_[i].id);
  }

 private:
  struct Symbol {
    Id id;
    std::uint32_t previous, next;  ///< Out of range at the ends.
    std::uint32_t rank = nothing;  ///< The rank of the merge with the next symbol.
    Id result = nothing;
  };

  /// Records how the symbol at `position` merges with the next symbol, and pushes that pair on the heap.
  void consider(std::uint32_t position) {
    if (position >= symbols_.size()) return;
    Symbol& symbol = symbols_[position];
    const Merge merge =
        symbol.next < symbols_.size() ? merges_.find(symbol.id, symbols_[symbol.next].id) : Merge();
    symbol.rank = merge.rank;
    symbol.result = merge.result;
    if (merge.result == nothing) return;
    heap_.push_back(std::uint64_t{merge.rank} << 32 | position);
    std::ranges::push_heap(heap_, std::greater());
  }

  void merge_at(std::uint32_t position) {
    Symbol& left = symbols_[position];
    Symbol& right = symbols_[left.next];
    left.id = left.result;
    left.next = right.next;
    right.rank = nothing;
    if (left.next < symbols_.size()) symbols_[left.next].previous = position;
    consider(left.previous);
    consider(position);
  }

  const MergeTable& merges_;
  std::pmr::vector<Symbol> symbols_;
  /// Each entry has the rank in its high 32 bits, and the position in its low 32.
  std::pmr::vector<std::uint64_t> heap_;
};

class Bpe final : public Model {
 public:
  Bpe(const Field& definition, const Entries& entries)
      : Model(entries),
        merges_(entries.merges.size() / 2),
        fuses_unknown_(definition["fuse_unk"].flag_or(false)),
        prefers_whole_words_(definition["ignore_merges"].flag_or(false)) {
    for (std::size_t byte = 0; byte < id_of_byte_.size(); ++byte) {
      id_of_byte_[byte] = vocabulary().id_of(spelling_of(std::string(1, static_cast<char>(byte))));
    }
    const Field unknown = definition["unk_token"];
    const bool lacks_bytes = std::ranges::count(id_of_byte_, std::optional<Id>()) > 0;
    if (unknown && lacks_bytes) unknown_ = required_id(unknown.text(), unknown);
    add_merges(entries.merges, definition["merges"]);
  }

  bool is_byte_level() const override { return true; }

  void encode(std::string_view word, Ids& ids) const override {
    if (word.size() >= nothing) refuse<ValueError>("a word of {} bytes is too long to tokenize", word.size());
    if (prefers_whole_words_) {
      if (const auto id = vocabulary().id_of(spelling_of(word))) return ids.push_back(*id);
    }
    std::byte buffer[4096];  // Large enough that an ordinary word needs no allocation.
    std::pmr::monotonic_buffer_resource memory(buffer, sizeof(buffer));
    Symbols symbols(merges_, word.size(), &memory);
    add_bytes(word, symbols);
    symbols.merge_all();
    symbols.append_to(ids);
  }

 private:
  void add_merges(const StringList& halves, const Field& origin) {
    if (!origin.is_list()) origin.refuse_as_damaged("must be a list");
    std::string joined;
    for (std::uint32_t rank = 0; rank < halves.size() / 2; ++rank) {
      const std::string_view left = halves[2 * rank], right = halves[2 * rank + 1];
      joined.assign(left).append(right);
      merges_.insert(
          {required_id(left, origin), required_id(right, origin), required_id(joined, origin), rank});
    }
  }

  /// Without an unknown token, a byte that the vocabulary lacks is dropped.
  void add_bytes(std::string_view word, Symbols& symbols) const {
    bool was_unknown = false;
    for (const char byte : word) {
      const std::optional<Id> id = id_of_byte_[static_cast<unsigned char>(byte)];
      if (id) {
        symbols.push_back(*id);
      } else if (unknown_ && !(was_unknown && fuses_unknown_)) {
        symbols.push_back(*unknown_);
      }
      was_unknown = !id;
    }
  }

  MergeTable merges_;
  std::array<std::optional<Id>, 256> id_of_byte_;
  std::optional<Id> unknown_;
  bool fuses_unknown_, prefers_whole_words_;
};

}  // namespace

std::unique_ptr<const Model> read_bpe(const Field& definition, const Entries& entries) {
  if (definition["byte_fallback"].flag_or(false)) definition.refuse_as_unsupported("BPE with byte_fallback");
  if (definition["dropout"].number_or(0) != 0) definition.refuse_as_unsupported("BPE with dropout");
  for (const std::string affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!definition[affix].text_or("").empty()) definition.refuse_as_unsupported("BPE with " + affix);
  }
  return std::make_unique<Bpe>(definition, entries);
}

}  // namespace tare::models::tokens
