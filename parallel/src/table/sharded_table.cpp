#include "table/sharded_table.h"

#include "autograd/subview.h"
#include "base/fail.h"
#include "device/backend.h"
#include "replica/context.h"
#include "replica/rank_tensors.h"
#include "tensor/impl.h"
#include "tensor/tracer.h"

namespace tare {
namespace {

using Chunk = ShardedTable::Chunk;

Tensor host_rows(std::int64_t count, std::int64_t width, DType dtype) {
  return zeros({count, width}, {dtype, Device::cpu()});
}

Tensor rows_of(const Tensor& x, const Chunk& chunk) {
  return subview("rows", x.detach(), {0, chunk.first, chunk.count});
}

/// The rows that one part has within a chunk.
class Stretch {
 public:
  Stretch(const RowMap& map, std::int64_t part, const Chunk& chunk) {
    for (std::int64_t row = 0; row < chunk.count; ++row) {
      if (map.owner(chunk.first + row) == part) rows_.push_back(row);
    }
    places = {rows_.empty() ? 0 : map.place(chunk.first + rows_[0]), std::ssize(rows_)};
  }

  Tensor picked_from(const Tensor& chunk) const {
    Tensor own = host_rows(places.count, chunk.shape()[1], chunk.dtype());
    for (std::int64_t i = 0; i < places.count; ++i) copy_row(chunk, rows_[i], own, i);
    return own;
  }

  void put(const Tensor& own, const Tensor& chunk) const {
    for (std::int64_t i = 0; i < places.count; ++i) copy_row(own, i, chunk, rows_[i]);
  }

  Chunk places{};  ///< The positions of those rows within the part.

 private:
  static void copy_row(const Tensor& from, std::int64_t row, const Tensor& to, std::int64_t place) {
    const std::size_t bytes = from.shape()[1] * size_of(from.dtype());
    std::memcpy(TensorImpl::of(to).data() + place * bytes, TensorImpl::of(from).data() + row * bytes, bytes);
  }

  std::vector<std::int64_t> rows_;
};

void fill_part(const Tensor& part, const RowMap& map, int index, const std::vector<Chunk>& chunks,
               const ShardedTable::Source& source) {
  rows_of(part, {map.part_rows() - 1, 1}).fill(0);  // The last block may have no row for this part.
  for (const Chunk& chunk : chunks) {
    const Stretch stretch(map, index, chunk);
    rows_of(part, stretch.places).copy_from(stretch.picked_from(source(chunk.first, chunk.count)));
  }
  data_allocator().release_cache();
}

void copy_out(const Tensor& part, const RowMap& map, int index, const Chunk& chunk, const Tensor& rows) {
  const Stretch stretch(map, index, chunk);
  stretch.put(rows_of(part, stretch.places).to(Device::cpu()), rows);
}

}  // namespace

ShardedTable::ShardedTable(const Shape& shape, DType dtype, memory::Kind kind, Source source)
    : shape_(shape), dtype_(dtype), kind_(kind), source_(std::move(source)) {}

std::shared_ptr<ShardedTable> ShardedTable::of(const Tensor& x) {
  return TensorImpl::of(x).storage->table.lock();
}

Tensor ShardedTable::existing_part() {
  const std::lock_guard lock(mutex_);
  const bool is_placed = !DryRun::is_for_card() && holders_ == Holders::current();
  return is_placed && parts_[this_local_rank()].defined() ? parts_[this_local_rank()]
                                                          : real_or_dry(imagined_);
}

Tensor ShardedTable::new_part(Label layer) {
  const OwnerScope owner(layer, kind_);
  const RowMap map{shape_[0], replica_count()};
  Tensor part = eagerly([&] { return empty({map.part_rows(), shape_[1]}, {dtype_}); });
  TensorImpl::of(part).storage->table = weak_from_this();
  return part;
}

Tensor ShardedTable::own_part(Label layer) {
  Tensor part = existing_part();
  std::unique_lock lock(mutex_);
  if (!part.defined()) {
    require_unreleased();
    const Holders holders = Holders::current();
    if (Ranks::of_job().are_several() && std::ssize(holders.devices) == holders.parts) {
      fail<ValueError>(
          "the table's rows are spread over the ranks, so only their strategy can use it: call the model "
          "through the Trainer, with predict() or evaluate(), or inside strategy.run()");
    }
    if (this_thread.dry_run != nullptr)
      return real_or_dry(imagined_) = new_part(layer).set_requires_grad(requires_grad_);
    if (holders_ != holders) {
      if (std::ranges::any_of(parts_, &Tensor::defined))
        replace(held([&](std::int64_t first, std::int64_t count) { return local_rows({first, count}); }));
      holders_ = holders;
      parts_.assign(holders.devices.size(), {});
    }
    const Source source = source_;
    const int index = holders.first + this_local_rank();
    lock.unlock();  // Replicas fill their parts in parallel.
    part = new_part(layer);
    {
      const HostWork work;
      fill_part(part, {shape_[0], holders.parts}, index, chunks(), source);
    }
    lock.lock();
    parts_.at(this_local_rank()) = part.set_requires_grad(requires_grad_);
    if (std::ranges::all_of(parts_, &Tensor::defined)) source_ = nullptr;
  }
  if (this_replica() != nullptr && requires_grad_)
    this_replica()->group->note_own_variable(part, this_local_rank());
  return part;
}

void ShardedTable::set_requires_grad(bool on) {
  const std::lock_guard lock(mutex_);
  requires_grad_ = on;
  for (const Tensor& part : parts_) {
    if (part.defined()) part.set_requires_grad(on).clear_grad();
  }
}

std::vector<Chunk> ShardedTable::chunks() const {
  const auto rows = static_cast<std::int64_t>((4_MiB).count() / (shape_[1] * size_of(dtype_))) + 1;
  std::vector<Chunk> all;
  for (std::int64_t first = 0; first < shape_[0]; first += rows)
    all.push_back({first, std::min(rows, shape_[0] - first)});
  return all;
}

void ShardedTable::require_unreleased() const {
  if (!source_ && parts_.empty())
    fail<ValueError>("the sharded table was released; load weights, or make a new model");
}

Tensor ShardedTable::local_rows(const Chunk& chunk) const {
  require_unreleased();
  Tensor rows =
      source_ ? source_(chunk.first, chunk.count).clone() : host_rows(chunk.count, shape_[1], dtype_);
  for (int local_rank = 0; local_rank < std::ssize(parts_); ++local_rank) {
    if (parts_[local_rank].defined())
      copy_out(parts_[local_rank], {shape_[0], holders_.parts}, holders_.first + local_rank, chunk, rows);
  }
  return rows;
}

Tensor ShardedTable::read(const Chunk& chunk) {
  if (this_replica() != nullptr)
    fail<ValueError>(
        "a replica has only its own rows of a sharded table; read or save it outside the replicas");
  const HostWork work;
  const std::lock_guard lock(mutex_);
  Tensor rows = local_rows(chunk);
  Ranks& ranks = Ranks::of_job();
  if (!ranks.are_several()) return rows;
  const RowMap map{shape_[0], ranks.count()};
  const Tensors all = gather_tensors(ranks, text("reading a sharded table of {}", shape_),
                                     Stretch(map, ranks.index(), chunk).picked_from(rows));
  for (int rank = 0; rank < ranks.count(); ++rank) Stretch(map, rank, chunk).put(all[rank], rows);
  return rows;
}

Tensor ShardedTable::read_all() {
  const OwnerScope owner(memory::Kind::data);
  Tensor all = empty(shape_, {dtype_, Device::cpu()});
  for (const Chunk& chunk : chunks()) rows_of(all, chunk).copy_from(read(chunk));
  return all;
}

ShardedTable::Source ShardedTable::held(const Source& source) const {
  // If only some ranks did this, the table would mix old and new rows.
  if (this_replica() == nullptr)
    Ranks::of_job().meet(text("loading a sharded table of {}, which takes all ranks", shape_));
  const HostWork work;
  const RowMap map{shape_[0], Ranks::of_job().count()};
  const int index = Ranks::of_job().index();
  const Tensor own = empty({map.part_rows(), shape_[1]}, {dtype_, Device::cpu()});
  fill_part(own, map, index, chunks(), source);
  return [=](std::int64_t first, std::int64_t count) {
    Tensor rows = host_rows(count, own.shape()[1], own.dtype());
    copy_out(own, map, index, {first, count}, rows);
    return rows;
  };
}

void ShardedTable::free_parts() {
  const OutsideReplicas outside;
  const Scoped eager(this_thread.mode, Mode::eager);
  // Releasing also invalidates the compiled programs that use the parts.
  std::ranges::for_each(std::exchange(parts_, {}), &Tensor::release);
  holders_ = {};
}

void ShardedTable::replace(Source source) {
  const std::lock_guard lock(mutex_);
  free_parts();
  source_ = std::move(source);
}

void ShardedTable::release() {
  const std::lock_guard lock(mutex_);
  replace(nullptr);
  for (const auto& follower : std::exchange(followers_, {})) {
    if (const auto alive = follower.lock()) alive->release();
  }
}

bool ShardedTable::is_released() {
  const std::lock_guard lock(mutex_);
  return !source_ && parts_.empty();
}

void ShardedTable::add_follower(const std::shared_ptr<ShardedTable>& follower) {
  const std::lock_guard lock(mutex_);
  std::erase_if(followers_, std::mem_fn(&std::weak_ptr<ShardedTable>::expired));
  followers_.push_back(follower);
}

}  // namespace tare
