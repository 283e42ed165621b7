#include <alloca.h>

#include <algorithm>
#include <cstring>

#include "fused/tile_program.h"
#include "fused/tile_sum.h"
#include "host/parallel.h"

namespace tare {
namespace {

class FusedOnCpu final : public Kernel {
 public:
  FusedOnCpu(const Fused& op, const Signature& signature)
      : whole_(op, signature, true),
        ragged_(op, signature, false),
        count_(op.count),
        cost_(std::ssize(op.steps)),
        sum_type_(op.outputs.back().dtype) {
    ragged_.constants = {};  // They are the same.
    for (const Specs* specs : {&signature.inputs, &signature.outputs}) {
      for (const TensorSpec& spec : *specs) widths_.push_back(static_cast<std::int64_t>(size_of(spec.dtype)));
    }
    if (op.sum) {
      workspace_bytes = sum_.emplace(*op.sum).workspace_bytes();
      widths_.back() = 0;
    }
  }

  void run(const Launch& launch) const override {
    const std::int64_t tasks = sum_ ? sum_->tasks() : ceil_div(count_, tile_size);
    parallel_for(tasks, count_ / tasks * cost_,
                 [&](std::int64_t first, std::int64_t last) { run_tasks(launch, first, last); });
    if (sum_) sum_->finish(launch.workspace, sum_type_, launch.outputs.back());
  }

 private:
  /// What one thread works with.
  struct Frame {
    void* const* tensors;
    void** slots;
    std::int64_t* phases;  ///< By slot: where in its period a kept tile starts, or -1.
    TileSum::Task task = {};
  };

  void run_tasks(const Launch& launch, std::int64_t first, std::int64_t last) const {
    // Fused's limits keep this well under a megabyte of stack.
    const std::size_t tiles = std::max(whole_.tiles, ragged_.tiles);
    const std::size_t slots = whole_.first_tile + tiles;
    auto* scratch =
        static_cast<Tile*>(__builtin_alloca_with_align((tiles + 1) * sizeof(Tile), 8 * alignof(Tile)));
    void* tensors[Fused::most_operands];
    std::ranges::copy(launch.outputs, std::ranges::copy(launch.inputs, tensors).out);
    Frame frame{tensors, static_cast<void**>(alloca(slots * sizeof(void*))),
                static_cast<std::int64_t*>(alloca(slots * sizeof(std::int64_t)))};
    void** next = frame.slots + widths_.size();
    for (const Tile& constant : whole_.constants) *next++ = const_cast<Tile*>(&constant);
    for (std::size_t i = 0; i < tiles; ++i) *next++ = &scratch[i];

    if (!sum_) return run_range(frame, first * tile_size, std::min(last * tile_size, count_));
    for (std::int64_t task = first; task < last; ++task) {
      frame.task = sum_->start(task, launch.workspace);
      run_range(frame, frame.task.begin, frame.task.end);
    }
  }

  void run_range(const Frame& frame, std::int64_t begin, std::int64_t end) const {
    std::fill_n(frame.phases + whole_.first_tile, whole_.tiles, -1);
    const std::int64_t rest = end - (end - begin) % tile_step;
    for (std::int64_t first = begin; first < rest; first += tile_size) {
      for (std::size_t i = 0; i < widths_.size(); ++i)
        frame.slots[i] = static_cast<std::byte*>(frame.tensors[i]) + first * widths_[i];
      for (const TileCall& call : whole_.calls)
        run_call(call, frame, first, std::min(tile_size, rest - first));
    }
    if (rest == end) return;
    for (const TileCall& call : ragged_.calls) run_call(call, frame, rest, end - rest);
  }

  void run_call(const TileCall& call, const Frame& frame, std::int64_t first, std::int64_t count) const {
    using enum TileCall::Kind;
    const std::int64_t padded = std::max(count, tile_step);
    const int from = call.operands[0];
    const void* operands[3] = {};
    if (count < padded && (call.kind == load || call.kind == widen || call.kind == narrow)) {
      std::memset(frame.slots[call.result], 0,
                  tile_step * sizeof(double));  // Functions compute the spare lanes too.
    }

    switch (call.kind) {
      case load:
        if (call.period > 0 &&
            std::exchange(frame.phases[call.result], first % call.period) == first % call.period)
          return;
        return call.copy(frame.tensors[from], call.walk, first, count, frame.slots[call.result]);
      case store: return call.copy(frame.tensors[call.result], call.walk, first, count, frame.slots[from]);
      case widen: return call.copy(frame.slots[from], call.walk, 0, count, frame.slots[call.result]);
      case narrow: return call.copy(frame.slots[call.result], call.walk, 0, count, frame.slots[from]);
      case apply:
        for (std::size_t i = 0; i < call.operands.size(); ++i) operands[i] = frame.slots[call.operands[i]];
        return call.function.apply(operands, frame.slots[call.result], padded);
      case chain:
        return run_chain(call.compute, frame.slots[from], call.links, frame.slots, frame.slots[call.result],
                         padded);
      case sum: return sum_->add(frame.task, call.compute, frame.slots[from], first, count);
    }
  }

  TileProgram whole_, ragged_;
  std::int64_t count_, cost_;
  DType sum_type_;
  std::vector<std::int64_t> widths_;  // From one position of a contiguous tensor to the next.
  std::optional<TileSum> sum_;
};

const KernelFor<Fused, FusedOnCpu> registration(DeviceType::cpu);

}  // namespace
}  // namespace tare
