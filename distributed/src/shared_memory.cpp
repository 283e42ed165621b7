// Replicas read one another's operands where they lie. Each sums its own stretch of the elements, in the
// order of the replicas, so all get the same bits and nothing is added twice.
#include "shared_memory.h"

#include <barrier>
#include <cstring>

#include "common/cpu.h"
#include "tensor/axes.h"

namespace tare::distributed {
namespace {

using Kind = Collective::Kind;

class SharedMemory final : public Communicator {
 public:
  SharedMemory(std::int64_t replicas, Rendezvous& rendezvous)
      : rendezvous_(rendezvous), posted_(replicas), done_(replicas) {}

  void start(int replica, const Collective& collective, const Operands& operands) override {
    posted_[replica] = operands;
    rendezvous_.meet(replica, collective.description);
    if (collective.kind == Kind::barrier) return;  // The CPU has thrown any fault already.
    do_share(replica, collective);
    // Not a rendezvous, which one could leave while another still reads its memory.
    done_.arrive_and_wait();
  }

 private:
  int replicas() const { return static_cast<int>(posted_.size()); }

  void do_share(int replica, const Collective& collective) const {
    const std::size_t bytes = collective.part_bytes();
    const auto fetch = [&](int from, std::size_t their_part, std::size_t own_part) {
      std::memcpy(static_cast<std::byte*>(posted_[replica].output) + own_part * bytes,
                  static_cast<const std::byte*>(posted_[from].input) + their_part * bytes,
                  posted_[replica].bytes_from(from, collective));
    };
    switch (collective.kind) {
      case Kind::all_reduce:
      case Kind::reduce_scatter:
        with_compute_type(collective.dtype, [&]<class T>(T) { sum<T>(replica, collective); });
        break;
      case Kind::broadcast:
        if (replica != collective.root) fetch(collective.root, 0, 0);
        break;
      default:
        for (int from = 0; from < replicas(); ++from)
          fetch(from, collective.kind == Kind::all_to_all ? replica : 0, from);
    }
  }

  template <class T>
  void sum(int replica, const Collective& collective) const {
    const bool for_all = collective.kind == Kind::all_reduce;
    const Shard own =
        Shard::of(for_all ? collective.count : collective.count * replicas(), replica, replicas());
    constexpr std::int64_t tile = 1024;
    parallel_for(ceil_div(own.count, tile), tile * replicas(), [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t at = first * tile; at < last * tile; at += tile) {
        const std::int64_t count = std::min(tile, own.count - at);
        T total[tile];
        std::copy_n(static_cast<const T*>(posted_[0].input) + own.first + at, count, total);
        for (int from = 1; from < replicas(); ++from) {
          const T* term = static_cast<const T*>(posted_[from].input) + own.first + at;
          for (std::int64_t i = 0; i < count; ++i) total[i] += term[i];
        }
        if (!for_all) std::copy_n(total, count, static_cast<T*>(posted_[replica].output) + at);
        for (int to = 0; for_all && to < replicas(); ++to)
          std::copy_n(total, count, static_cast<T*>(posted_[to].output) + own.first + at);
      }
    });
  }

  Rendezvous& rendezvous_;
  std::vector<Operands> posted_;
  std::barrier<> done_;
};

}  // namespace

std::unique_ptr<Communicator> shared_memory_communicator(std::int64_t replicas, Rendezvous& rendezvous) {
  return std::make_unique<SharedMemory>(replicas, rendezvous);
}

}  // namespace tare::distributed
