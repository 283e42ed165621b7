// The bytes of a cache, in a file or in memory. docs/reference/formats.md gives the layout.
#pragma once

#include "files/files.h"
#include "pipeline/stage.h"

namespace tare::data {

inline constexpr std::string_view cache_magic = "TARECACH";
inline constexpr std::uint64_t cache_version = 2;

struct SourceStamp {
  std::string path;
  std::uint64_t bytes = 0, modified = 0;
  friend bool operator==(const SourceStamp&, const SourceStamp&) = default;
};

/// What a cache was made from.
struct Recipe {
  std::string key;
  std::vector<std::string> stages;
  std::vector<SourceStamp> files;
};

struct CacheField {
  std::size_t part;
  std::string name;
  DType dtype;
  int rank;
};

class CacheWriter {
 public:
  using Output = std::function<void(std::span<const std::byte>)>;
  explicit CacheWriter(Output output);

  /// All samples must have the same fields, of the same types and ranks.
  void add(const Element& sample);
  void finish(const Recipe& recipe);

 private:
  void append(std::span<const std::byte> bytes);
  void append(std::uint64_t number);
  void append(std::string_view text);

  Output output_;
  std::vector<std::byte> pending_;
  std::uint64_t written_ = 0, samples_ = 0, first_bytes_ = 0;
  std::uint32_t checksum_ = 0;  // Covers the bytes written so far.
  std::optional<Element> first_;
  std::vector<std::uint64_t> offsets_;  // Empty for as long as all samples have the same shapes.
};

/// Reads a finished cache. Any defect throws a FileError whose message has only the cause, without the path.
class CacheContent {
 public:
  CacheContent(std::shared_ptr<std::byte> memory, std::size_t bytes);

  /// Verifies the samples' checksum. It reads `file`, because reading the mapping would make every page
  /// resident.
  void verify(const SourceFile& file) const;

  const Recipe& recipe() const { return recipe_; }
  std::int64_t samples() const { return samples_; }
  /// Returns views of all the samples, if they all have the same shapes.
  const std::optional<Batch>& rows() const { return rows_; }
  /// Returns a copy of one sample. Use it only when rows() is empty.
  Sample sample(std::int64_t position) const;

 private:
  void read_description(std::span<const std::byte> description);
  /// Returns views of the record at `offset`, and advances `offset` past the record.
  Sample record_at(std::size_t& offset) const;

  std::shared_ptr<std::byte> memory_;
  std::size_t end_ = 0;            // The offset at which the records end.
  std::size_t checked_bytes_ = 0;  // Version 1 has no checksum of its samples.
  std::uint64_t checksum_ = 0;
  std::int64_t samples_ = 0;
  std::vector<CacheField> fields_;
  Recipe recipe_;
  std::optional<Batch> rows_;
};

/// Returns an indexed stage that reads `content`. Error messages call the cache `name`.
Stage cached_stage(const CacheContent& content, const std::string& name);

}  // namespace tare::data
