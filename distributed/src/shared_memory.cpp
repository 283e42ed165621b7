// Replicas read one another's operands directly. Each replica sums its own range of the elements, always in
// the order of the replicas. So all replicas get bit-identical results, and no sum is computed twice.
#include "shared_memory.h"

#include <cstring>

#include "common/cpu.h"
#include "memory/heap.h"
#include "tensor/axes.h"

namespace tare::distributed {
namespace {

using Kind = Collective::Kind;

class SharedMemory final : public Communicator {
 public:
  SharedMemory(std::int64_t replicas, Rendezvous& rendezvous) : rendezvous_(rendezvous), posted_(replicas) {}

  void start(int replica, const Collective& collective, const Operands& operands) override {
    posted_[replica] = operands;
    rendezvous_.meet(replica, collective.description);
    // A barrier has no status to share, because CPU kernels throw at once.
    if (collective.kind == Kind::barrier) return;
    do_share(replica, collective);
    // Wait for all replicas to finish. A rendezvous would not do: after a failure, a replica could leave it
    // while another is still reading that replica's memory.
    const std::size_t mine = ++shares_done_, all = round_up(mine, posted_.size());
    if (mine == all) shares_done_.notify_all();
    wait_awake([&] { return shares_done_ >= all; });
    for (std::size_t seen = shares_done_; seen < all; seen = shares_done_) shares_done_.wait(seen);
  }

 private:
  int replicas() const { return static_cast<int>(posted_.size()); }

  void do_share(int replica, const Collective& collective) const {
    const std::size_t bytes = collective.part_bytes();
    const auto fetch = [&](int from, std::size_t their_part, std::size_t own_part) {
      std::byte* to = static_cast<std::byte*>(posted_[replica].output) + own_part * bytes;
      const std::byte* theirs = static_cast<const std::byte*>(posted_[from].input) + their_part * bytes;
      if (to != theirs) std::memcpy(to, theirs, posted_[replica].bytes_from(from, collective));
    };
    switch (collective.kind) {
      case Kind::all_reduce:
      case Kind::reduce_scatter:
      case Kind::sum_parts:
        with_compute_type(collective.dtype, [&]<class T>(T) { sum<T>(replica, collective); });
        break;
      case Kind::gather_parts: gather_parts(replica, collective); break;
      case Kind::broadcast:
        if (replica != collective.root) fetch(collective.root, 0, 0);
        break;
      default:
        for (int from = 0; from < replicas(); ++from)
          fetch(from, collective.kind == Kind::all_to_all ? replica : 0, from);
    }
  }

  /// Each replica writes its own shards to the others, because those shards are still in its cache.
  void gather_parts(int replica, const Collective& collective) const {
    const std::size_t each = size_of(collective.dtype);
    for (std::size_t i = 0; i < collective.counts.size(); ++i) {
      const Shard own = owned_part(collective.counts[i], replica, replicas());
      const auto* from = static_cast<const std::byte*>(posted_[replica].inputs[i]) + own.first * each;
      for (const Operands& peer : posted_) {
        std::byte* to = static_cast<std::byte*>(peer.outputs[i]) + own.first * each;
        if (to == from) continue;
        parallel_for(own.count, 1, [&](std::int64_t first, std::int64_t last) {
          std::memcpy(to + first * each, from + first * each, (last - first) * each);
        });
      }
    }
  }

  template <class T>
  void sum(int replica, const Collective& collective) const {
    const auto to_own_output = [&](std::size_t i) {
      return
          [out = static_cast<T*>(posted_[replica].outputs[i])](
              const T* total, std::int64_t at, std::int64_t count) { std::copy_n(total, count, out + at); };
    };
    if (collective.kind == Kind::sum_parts) {
      for (std::size_t i = 0; i < collective.counts.size(); ++i)
        sum_stretch<T>(i, owned_part(collective.counts[i], replica, replicas()), to_own_output(i));
    } else if (collective.kind == Kind::reduce_scatter) {
      sum_stretch<T>(0, Shard::of(collective.count * replicas(), replica, replicas()), to_own_output(0));
    } else {
      const Shard own = Shard::of(collective.count, replica, replicas());
      sum_stretch<T>(0, own, [&](const T* total, std::int64_t at, std::int64_t count) {
        for (const Operands& peer : posted_)
          std::copy_n(total, count, static_cast<T*>(peer.output) + own.first + at);
      });
    }
  }

  /// Sums the range `own` of input `i` over all replicas. `put` receives the sums one tile at a time, with
  /// the tile's offset in the range.
  template <class T, class Put>
  void sum_stretch(std::size_t i, const Shard& own, const Put& put) const {
    constexpr std::int64_t tile = 1024;
    parallel_for(ceil_div(own.count, tile), tile * replicas(), [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t at = first * tile; at < last * tile; at += tile) {
        const std::int64_t count = std::min(tile, own.count - at);
        const auto terms_of = [&](int from) {
          return static_cast<const T*>(posted_[from].inputs[i]) + own.first + at;
        };
        T total[tile];
        std::copy_n(terms_of(0), count, total);
        for (int from = 1; from < replicas(); ++from)
          std::transform(total, total + count, terms_of(from), total, std::plus());
        put(total, at, count);
      }
    });
  }

  Rendezvous& rendezvous_;
  std::vector<Operands> posted_;
  std::atomic<std::size_t> shares_done_ = 0;
};

}  // namespace

std::unique_ptr<Communicator> shared_memory_communicator(std::int64_t replicas, Rendezvous& rendezvous) {
  return std::make_unique<SharedMemory>(replicas, rendezvous);
}

}  // namespace tare::distributed
