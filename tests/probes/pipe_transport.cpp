// Takes the place of the MPI back end in the GPU bundle, for the two ranks that tools/bundle/pair starts on a
// machine that may have no MPI. They talk through two named pipes. What lies on a GPU still goes by NCCL.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/environment.h"
#include "communication/transport.h"

namespace tare::probe {
namespace {

using Kind = Collective::Kind;

[[noreturn]] void give_up(const char* why) {
  std::fprintf(stderr, "pipe transport: %s\n", why);
  std::_Exit(1);
}

template <class T>
void add(const void* a, const void* b, void* sum, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i)
    static_cast<T*>(sum)[i] = static_cast<const T*>(a)[i] + static_cast<const T*>(b)[i];
}

/// It waits without a limit, which is for the launcher to set.
class Pipes final : public Transport {
 public:
  Pipes() {
    // Opening a pipe waits for its other end, so both ranks take them in one order.
    for (int sender = 0; sender < 2; ++sender) {
      const std::string path = environment("TARE_PIPES").value_or("") + "/from-" + std::to_string(sender);
      std::FILE* pipe = std::fopen(path.c_str(), sender == rank_ ? "we" : "re");
      if (pipe == nullptr) give_up("TARE_PIPES names no folder with the two pipes");
      (sender == rank_ ? out_ : in_) = pipe;
    }
  }

  int rank() const override { return rank_; }
  int ranks() const override { return 2; }

  void gather(const void* own, std::span<const std::int64_t> sizes, void* all,
              const Patience& /*patience*/) override {
    const auto part = [&](int rank) { return static_cast<std::byte*>(all) + rank * sizes[0]; };
    swap(own, sizes[rank_], part(peer_), sizes[peer_]);
    if (sizes[rank_] > 0) std::memmove(part(rank_), own, sizes[rank_]);
  }

  void run(const Collective& collective, const Communicator::Operands& operands,
           const Patience& patience) override {
    const auto* in = static_cast<const std::byte*>(operands.input);
    auto* out = static_cast<std::byte*>(operands.output);
    const std::size_t part = collective.part_bytes();
    const auto sum = [&](const std::byte* kept, const std::byte* sent) {
      std::vector<std::byte> theirs(part);
      swap(sent, part, theirs.data(), part);
      const DType dtype = collective.dtype;
      const auto add_all = dtype == float32 ? add<float> : dtype == float64 ? add<double> : add<std::int64_t>;
      add_all(kept, theirs.data(), out, collective.count);
    };
    switch (collective.kind) {
      case Kind::all_reduce: return sum(out, out);
      case Kind::reduce_scatter: return sum(in + rank_ * part, in + peer_ * part);
      case Kind::broadcast:
        return collective.root == rank_ ? swap(out, part, out, 0) : swap(out, 0, out, part);
      case Kind::all_gather:
        return gather(in, std::vector<std::int64_t>(2, static_cast<std::int64_t>(part)), out, patience);
      case Kind::all_to_all:
        std::copy_n(in + rank_ * part, operands.bytes_to(rank_, collective), out + rank_ * part);
        return swap(in + peer_ * part, operands.bytes_to(peer_, collective), out + peer_ * part,
                    operands.bytes_from(peer_, collective));
      case Kind::sum_parts:
      case Kind::gather_parts: return on_parts(collective, operands);
      case Kind::barrier: return;
    }
  }

  void at_end(void (*farewell)()) override { std::atexit(farewell); }

 private:
  void on_parts(const Collective& collective, const Communicator::Operands& operands) const {
    const std::size_t each = size_of(collective.dtype);
    for (std::size_t i = 0; i < collective.counts.size(); ++i) {
      const Shard own = owned_part(collective.counts[i], rank_, 2),
                  other = owned_part(collective.counts[i], peer_, 2);
      auto *in = static_cast<std::byte*>(operands.inputs[i]),
           *out = static_cast<std::byte*>(operands.outputs[i]);
      if (collective.kind == Kind::gather_parts) {
        std::memmove(out + own.first * each, in + own.first * each, own.count * each);
        swap(in + own.first * each, own.count * each, out + other.first * each, other.count * each);
        continue;
      }
      std::vector<std::byte> theirs(own.count * each);
      swap(in + other.first * each, other.count * each, theirs.data(), theirs.size());
      (collective.dtype == float32 ? add<float> : add<double>)(in + own.first * each, theirs.data(), out,
                                                               own.count);
    }
  }

  /// A pipe holds little, so the ranks send in turn.
  void swap(const void* sent, std::size_t sent_bytes, void* received, std::size_t received_bytes) const {
    for (int sender = 0; sender < 2; ++sender) {
      const std::size_t bytes = sender == rank_ ? sent_bytes : received_bytes;
      if (bytes == 0) continue;
      const bool has_moved = sender == rank_
                                 ? std::fwrite(sent, bytes, 1, out_) == 1 && std::fflush(out_) == 0
                                 : std::fread(received, bytes, 1, in_) == 1;
      if (!has_moved) give_up("the other rank has ended");
    }
  }

  int rank_ = environment("PMI_RANK") == "1" ? 1 : 0;
  int peer_ = 1 - rank_;
  std::FILE *in_ = nullptr, *out_ = nullptr;
};

}  // namespace
}  // namespace tare::probe

extern "C" tare::Transport* tare_transport() {
  static auto* one = new tare::probe::Pipes;
  return one;
}
