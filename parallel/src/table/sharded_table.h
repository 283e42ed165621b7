// A matrix whose rows are spread over the replicas according to a RowMap.
//
// Until a replica needs its part, the rows exist only as a Source on the host: an initialiser or loaded
// weights. So no device or rank ever holds more than its own part. When a different set of replicas uses the
// table, the rows return to the host and are redistributed. Outside the replicas, the table has a single
// part.
#pragma once

#include <tare/core/tensor.h>

#include <functional>
#include <mutex>

#include "replica/holders.h"
#include "table/row_map.h"

namespace tare {

class ShardedTable : public std::enable_shared_from_this<ShardedTable> {
 public:
  /// Returns `count` rows from `first` on, as a contiguous host tensor. Rows that other ranks own may hold
  /// anything.
  using Source = std::function<Tensor(std::int64_t first, std::int64_t count)>;
  struct Chunk {
    std::int64_t first, count;
  };

  ShardedTable(const Shape& shape, DType dtype, memory::Kind kind, Source source);

  /// Returns the table that `x` is a part of, or null.
  static std::shared_ptr<ShardedTable> of(const Tensor& x);

  const Shape& shape() const { return shape_; }
  DType dtype() const { return dtype_; }

  /// Returns the calling replica's part, on its device. A missing part is created at once, even while a step
  /// is being traced.
  Tensor own_part(Label layer);
  /// Returns the calling replica's part, or an undefined tensor if it has not been created.
  Tensor existing_part();
  void set_requires_grad(bool on);

  /// Divides the rows into ranges of about 4 MiB, for copying.
  std::vector<Chunk> chunks() const;
  /// Returns a range of rows on the host. All ranks must call it.
  Tensor read(const Chunk& chunk);
  Tensor read_all();

  /// Copies this process's rows from `source` to host memory now, and returns a Source that reads the copy.
  /// All ranks must call it.
  Source held(const Source& source) const;
  /// Frees the parts, so that they are next filled from `source`. It cannot fail.
  void replace(Source source);
  /// Frees the table and its followers, such as its optimizer state. The table is unusable until replace() is
  /// called.
  void release();
  bool is_released();
  void add_follower(const std::shared_ptr<ShardedTable>& follower);

 private:
  Tensor new_part(Label layer);
  // These expect the mutex to be held.
  void require_unreleased() const;
  Tensor local_rows(const Chunk& chunk) const;
  void free_parts();

  const Shape shape_;
  const DType dtype_;
  const memory::Kind kind_;
  std::recursive_mutex mutex_;  // Guards the rest.
  Source source_;               // Kept until all parts have been created.
  Holders holders_;
  Tensors parts_;
  Tensor imagined_;  // Always undefined. It is the key for a dry run's stand-in part.
  bool requires_grad_ = false;
  std::vector<std::weak_ptr<ShardedTable>> followers_;
};

}  // namespace tare
