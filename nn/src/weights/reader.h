#pragma once

#include <deque>
#include <functional>

#include "weights/header.h"

namespace tare::nn {

/// A safetensors file, or all those that an index lists. It holds only a small piece of a tensor at a time,
/// and gives none of a tensor's values without checking its checksum.
class WeightsReader {
 public:
  explicit WeightsReader(const std::string& path);

  const std::string& path() const { return path_; }
  const Header& header() const { return header_; }

  /// Of a tensor's elements, in row-major order.
  struct Stretch {
    std::int64_t first, count;
    std::int64_t unit = 1;  ///< No piece ends within so many.
  };
  /// Calls `take` with each flat piece on the host, and the elements before it in the stretch. If the
  /// checksum then fails, it throws, and what was taken is of no use.
  using Take = std::function<void(const Tensor& piece, std::int64_t before)>;
  void read(std::size_t tensor, const Stretch& stretch, const Take& take);
  /// Into a contiguous tensor with as many elements as it has from `first` on.
  void read_into(std::size_t tensor, const Tensor& target, std::int64_t first = 0);
  Tensor read(std::size_t tensor);
  /// Reads a tensor through, unless that has been done, so that reading it again will not fail.
  void verify(std::size_t tensor);

 private:
  void add_shard(const std::string& path);

  std::string path_;
  std::deque<SourceFile> shards_;
  Header header_;
  std::vector<bool> is_verified_;
};

}  // namespace tare::nn
