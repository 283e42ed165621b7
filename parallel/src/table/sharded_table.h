// A matrix whose rows are spread over the replicas, as a RowMap says.
//
// Until a replica needs its part, the rows only have a source on the host: an initialiser, or what was
// loaded. So no device ever holds more than its part, and neither does a rank. When other replicas come to
// use the table, the rows go back to the host and are dealt out anew. Outside the replicas there is one part.
#pragma once

#include <tare/core/tensor.h>

#include <functional>
#include <mutex>

#include "replica/holders.h"
#include "table/row_map.h"

namespace tare {

class ShardedTable : public std::enable_shared_from_this<ShardedTable> {
 public:
  /// The rows from `first` on, dense and on the host. Those of other ranks may hold anything.
  using Source = std::function<Tensor(std::int64_t first, std::int64_t count)>;
  struct Chunk {
    std::int64_t first, count;
  };

  ShardedTable(const Shape& shape, DType dtype, memory::Kind kind, Source source);

  /// The table that `x` is a part of, if any.
  static std::shared_ptr<ShardedTable> of(const Tensor& x);

  const Shape& shape() const { return shape_; }
  DType dtype() const { return dtype_; }

  /// The calling replica's, on its device. It is made at once, even while a step is being traced.
  Tensor own_part(Label layer);
  /// Undefined if that has not been made.
  Tensor existing_part();
  void set_requires_grad(bool on);

  /// Stretches of a size that is convenient to move.
  std::vector<Chunk> chunks() const;
  /// On the host. All ranks must ask.
  Tensor read(const Chunk& chunk);
  Tensor read_all();

  /// Copies what this process needs from `source` to the host now, and returns a source for that. All ranks
  /// must.
  Source held(const Source& source) const;
  /// Frees the parts. It cannot fail.
  void replace(Source source);
  /// Frees it and its followers, until it is replaced.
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
  Source source_;               // Until all parts are made.
  Holders holders_;
  Tensors parts_;
  Tensor imagined_;  // Only a dry run's stand-in for it is ever set.
  bool requires_grad_ = false;
  std::vector<std::weak_ptr<ShardedTable>> followers_;
};

}  // namespace tare
