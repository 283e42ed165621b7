#include "fused/tile_loop.h"

#include <alloca.h>

#include <algorithm>
#include <cstring>

#include "host/tasks.h"

namespace tare {
namespace {

class FusedOnCpu final : public Kernel {
 public:
  FusedOnCpu(const Fused& op, const Signature& signature) : loop_(op, signature) {
    workspace_bytes = loop_.workspace_bytes();
  }

  void run(const Launch& launch) const override {
    void* tensors[Fused::most_operands];
    std::ranges::copy(launch.outputs, std::ranges::copy(launch.inputs, tensors).out);
    loop_.run(tensors, launch.workspace);
  }

 private:
  TileLoop loop_;
};

const KernelFor<Fused, FusedOnCpu> fused_on_cpu(DeviceType::cpu);

/// The size of one scratch tile of the ragged program.
constexpr std::size_t ragged_bytes = tile_step * sizeof(double);

}  // namespace

/// One thread's state for running either the whole or the ragged program.
struct TileLoop::Frame {
  void* const* tensors;
  void** slots;
  Tile* scratch = nullptr;
  bool* is_loaded = nullptr;  ///< For each scratch tile, whether its periodic input has been loaded.
  TileSum::Task task = {};
  NextTile ahead = {};
};

TileLoop::TileLoop(const Fused& op, const Signature& signature)
    : whole_(op, signature, true),
      ragged_(op, signature, false),
      count_(op.count),
      cost_(std::ssize(op.steps)) {
  ragged_.constants = {};  // The ragged program shares the constants of `whole_`.
  for (const Specs* specs : {&signature.inputs, &signature.outputs}) {
    for (const TensorSpec& spec : *specs) {
      if (spec.is_contiguous() && spec.bytes() >= 1 << 20)
        streams_.push_back(static_cast<int>(widths_.size()));
      widths_.push_back(static_cast<std::int64_t>(size_of(spec.dtype)));
    }
  }
  if (op.sum) sum_.emplace(*op.sum, std::span(op.outputs).last(op.sums()));
  std::fill(widths_.end() - op.sums(), widths_.end(), 0);
}

template <class Body>
void TileLoop::with_frames(void* const* tensors, const Body& body) const {
  // Fused's limits keep this well under a megabyte of stack.
  auto* scratch = static_cast<Tile*>(__builtin_alloca_with_align(
      whole_.tiles * sizeof(Tile) + (ragged_.tiles + 1) * ragged_bytes, 8 * alignof(Tile)));
  const std::size_t first_tile = whole_.first_tile;
  auto** slots = static_cast<void**>(alloca((2 * first_tile + whole_.tiles + ragged_.tiles) * sizeof(void*)));
  Frame whole{tensors, slots, scratch, static_cast<bool*>(alloca(whole_.tiles + 1))};
  Frame ragged{tensors, slots + first_tile + whole_.tiles};
  for (std::size_t i = 0; i < whole_.constants.size(); ++i)
    whole.slots[widths_.size() + i] = ragged.slots[widths_.size() + i] =
        const_cast<Tile*>(&whole_.constants[i]);
  for (int i = 0; i < whole_.tiles; ++i) whole.slots[first_tile + i] = scratch + i;
  for (int i = 0; i < ragged_.tiles; ++i)
    ragged.slots[first_tile + i] = reinterpret_cast<std::byte*>(scratch + whole_.tiles) + i * ragged_bytes;
  std::fill_n(whole.is_loaded, whole_.tiles, false);
  body(whole, ragged);
}

void TileLoop::run(void* const* tensors, void* workspace) const {
  constexpr std::int64_t stretch = 16 * tile_size;
  const std::int64_t count = sum_ ? sum_->tasks() : ceil_div(count_, stretch);
  Tasks(count, count_ / count * cost_).run_workers([&](std::int64_t /*worker*/, Tasks::Queue& queue) {
    with_frames(tensors, [&](Frame& whole, Frame& ragged) {
      for (std::int64_t task = queue.take(); task >= 0; task = queue.take()) {
        whole.task = ragged.task =
            sum_ ? sum_->start(task, workspace)
                 : TileSum::Task{task * stretch, std::min((task + 1) * stretch, count_), nullptr};
        run_range(whole, ragged, whole.task.begin, whole.task.end, whole.task.end);
      }
    });
  });
  if (sum_) sum_->finish(workspace, tensors + widths_.size() - sum_->count());
}

void TileLoop::run(void* const* tensors, const Runs& runs) const {
  with_frames(tensors, [&](Frame& whole, Frame& ragged) {
    const bool is_one = runs.stride == runs.length;
    const std::int64_t length = is_one ? runs.count * runs.length : runs.length;
    for (std::int64_t i = 0, first = runs.first; i < (is_one ? 1 : runs.count); ++i, first += runs.stride)
      run_range(whole, ragged, first, first + length, is_one ? count_ : first + runs.stride);
  });
}

void TileLoop::run_range(Frame& whole, Frame& ragged, std::int64_t begin, std::int64_t end,
                         std::int64_t following) const {
  const std::int64_t rest = end - (end - begin) % tile_step;
  for (std::int64_t first = begin; first < rest; first += tile_size) {
    for (std::size_t i = 0; i < widths_.size(); ++i)
      whole.slots[i] = static_cast<std::byte*>(whole.tensors[i]) + first * widths_[i];
    const std::byte* pieces[Fused::most_operands * sizeof(Tile) / NextTile::piece_bytes];
    const std::byte** last = pieces;
    const std::int64_t next = first + tile_size < end ? first + tile_size : following;
    const std::int64_t length = std::min({tile_size, end - begin, count_ - next});
    for (const int i : streams_) {
      for (std::int64_t at = 0; at < length * widths_[i]; at += NextTile::piece_bytes)
        *last++ = static_cast<const std::byte*>(whole.tensors[i]) + next * widths_[i] + at;
    }
    whole.ahead = {pieces, last};
    for (const TileCall& call : whole_.calls) {
      if (call.period == 0) whole.ahead.fetch_piece();
      run_call(call, whole, first, std::min(tile_size, rest - first));
    }
    while (whole.ahead.next != last) whole.ahead.fetch_piece();
  }
  if (rest == end) return;
  for (const TileCall& call : ragged_.calls) run_call(call, ragged, rest, end - rest);
}

void TileLoop::run_call(const TileCall& call, Frame& frame, std::int64_t first, std::int64_t count) const {
  using enum TileCall::Kind;
  const std::int64_t padded = std::max(count, tile_step);
  const int from = call.operands[0];
  const void* operands[3] = {};
  if (count < padded && (call.kind == load || call.kind == widen || call.kind == narrow))
    std::memset(frame.slots[call.result], 0, ragged_bytes);  // Functions also compute the unused lanes.

  switch (call.kind) {
    case load:
      if (call.period > 0) return load_periodic(call, frame, first);
      return call.copy(frame.tensors[from], call.walk, first, count, frame.slots[call.result]);
    case store: return call.copy(frame.tensors[call.result], call.walk, first, count, frame.slots[from]);
    case widen: return call.copy(frame.slots[from], call.walk, 0, count, frame.slots[call.result]);
    case narrow: return call.copy(frame.slots[call.result], call.walk, 0, count, frame.slots[from]);
    case apply:
      for (std::size_t i = 0; i < call.operands.size(); ++i) operands[i] = frame.slots[call.operands[i]];
      return call.function.apply(operands, frame.slots[call.result], padded);
    case chain:
      return run_chain(call.compute, frame.slots[from], call.links, frame.slots, frame.slots[call.result],
                       padded, frame.ahead);
    case sum: return sum_->add(frame.task, call.total, call.compute, frame.slots[from], first, count);
  }
}

void TileLoop::load_periodic(const TileCall& call, Frame& frame, std::int64_t first) const {
  const int tile = call.result - whole_.first_tile;
  const auto width = static_cast<std::int64_t>(size_of(call.compute));
  if (!std::exchange(frame.is_loaded[tile], true)) {
    call.copy(frame.tensors[call.operands[0]], call.walk, 0, std::min(call.period + tile_size, count_),
              frame.scratch + tile);
  }
  frame.slots[call.result] = reinterpret_cast<std::byte*>(frame.scratch + tile) + first % call.period * width;
}

}  // namespace tare
