#pragma once

#include <deque>
#include <functional>

#include "weights/header.h"

namespace tare::nn {

/// Reads a safetensors file, or all the files that an index lists. It holds only a small piece of a tensor at
/// a time, and verifies the checksum of every tensor that it reads.
class WeightsReader {
 public:
  explicit WeightsReader(const std::string& path);

  const std::string& path() const { return path_; }
  const Header& header() const { return header_; }

  /// A range of a tensor's elements, in row-major order.
  struct Stretch {
    std::int64_t first, count;
    std::int64_t unit = 1;  ///< Pieces hold a multiple of this many elements.
  };
  /// read() calls `take` with each flat piece, on the host, and the piece's offset within the stretch. If the
  /// checksum then fails, read() throws, and the caller must discard the pieces.
  using Take = std::function<void(const Tensor& piece, std::int64_t before)>;
  void read(std::size_t tensor, const Stretch& stretch, const Take& take);
  /// Fills the contiguous tensor `target` with the stored elements that start at `first`.
  void read_into(std::size_t tensor, const Tensor& target, std::int64_t first = 0);
  Tensor read(std::size_t tensor);
  /// Reads a tensor once to check its checksum, unless that has been done, so that a later read will not
  /// fail.
  void verify(std::size_t tensor);

 private:
  void add_shard(const std::string& path);

  std::string path_;
  std::deque<SourceFile> shards_;
  Header header_;
  std::vector<bool> is_verified_;
};

}  // namespace tare::nn
