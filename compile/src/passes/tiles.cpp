// Recomputing cannot reduce memory below the size of one op's operands. Those operands can be most of a
// step's memory when BatchNorm rules out micro-batches. This pass splits the largest tensors along the sample
// axis into a few tiles, each with its own buffer, and splits the ops on them to match. evict() can then drop
// and restore the tiles one by one, while sums over the batch still cover all samples.
#include "dispatch/elementwise.h"
#include "passes/passes.h"

namespace tare {
namespace {

/// Returns, for each input and then each output, whether it is split along its first axis. Returns an empty
/// list unless the tiles have equal sizes and stay aligned.
std::vector<bool> cuts_of(const Instruction& instruction, std::int64_t tiles) {
  const std::vector<int> axes = instruction.row_axes(tiles);
  std::vector<bool> is_cut;
  bool is_sound = !axes.empty();
  instruction.for_each_view([&](const View& view) {
    if (!is_sound) return;
    const auto& [dtype, shape, strides, offset] = view.spec;
    const int axis = axes[is_cut.size()];
    is_cut.push_back(axis == 0);
    is_sound = axis == Divisible::whole ||
               (axis == 0 && shape[0] % tiles == 0 &&
                shape[0] / tiles * strides[0] * static_cast<std::int64_t>(size_of(dtype)) % 16 == 0);
  });
  return is_sound ? is_cut : std::vector<bool>();
}

class Tiling {
 public:
  Tiling(Program& program, std::int64_t tiles, std::size_t least_bytes)
      : program_(program), tiles_(tiles), first_tile_(program.buffers.size(), -1) {
    std::vector<bool> can_be_cut;
    for (const Buffer& buffer : program.buffers)
      can_be_cut.push_back(buffer.is_temporary() && buffer.bytes >= least_bytes);
    for (const Instruction& instruction : program.instructions) {
      const std::vector<bool>& is_cut = cuts_.emplace_back(cuts_of(instruction, tiles));
      std::size_t operand = 0;
      instruction.for_each_view([&](const View& view) {
        const bool is_whole =
            view.spec.is_contiguous() && view.spec.bytes() == program.buffers[view.buffer].bytes;
        if (is_cut.empty() || !is_cut[operand++] || !is_whole) can_be_cut[view.buffer] = false;
      });
    }
    for (std::size_t i = 0; i < can_be_cut.size(); ++i) {
      if (!can_be_cut[i]) continue;
      Buffer tile = program.buffers[i];
      tile.bytes /= tiles;
      first_tile_[i] = static_cast<int>(program.buffers.size());
      program.buffers.insert(program.buffers.end(), tiles, tile);
    }
  }

  void apply() {
    const std::vector<Instruction> whole = std::exchange(program_.instructions, {});
    for (std::size_t i = 0; i < whole.size(); ++i) {
      bool meets_tiles = false;
      whole[i].for_each_view(
          [&](const View& view) { meets_tiles = meets_tiles || first_tile_[view.buffer] >= 0; });
      if (meets_tiles && !cuts_[i].empty()) {
        emit(whole[i], cuts_[i]);
      } else {
        program_.instructions.push_back(whole[i]);
      }
    }
  }

 private:
  void cut(View& view, int tile) const {
    view.spec.shape[0] /= tiles_;
    if (first_tile_[view.buffer] >= 0) {
      view.buffer = first_tile_[view.buffer] + tile;
    } else {
      view.spec.offset += tile * view.spec.shape[0] * view.spec.strides[0];
    }
  }

  void emit(const Instruction& whole, const std::vector<bool>& is_cut) {
    std::vector<View> terms;
    for (int tile = 0; tile < tiles_; ++tile) {
      Instruction& one = program_.instructions.emplace_back(whole);

      std::size_t operand = 0;
      for (std::vector<View>* views : {&one.inputs, &one.outputs}) {
        for (View& view : *views) {
          if (is_cut[operand++]) cut(view, tile);
        }
      }
      one.op = whole.op_for_rows(1, tiles_, one.outputs[0].spec.shape);
      if (is_cut.back()) continue;
      if (tile > 0) one.outputs[0] = like_output(whole, whole.outputs[0].spec.dtype);
      terms.push_back(one.outputs[0]);
    }
    if (!terms.empty()) add_up(whole, terms);  // Add after all the tiles, so that fusion is not interrupted.
  }

  /// Sums the tiles' partial results. The first term is already in the output of `whole`. A 16-bit sum is
  /// accumulated in float32 and rounded once.
  void add_up(const Instruction& whole, const std::vector<View>& terms) {
    const View& result = whole.outputs[0];
    const DType dtype = result.spec.dtype, wide = compute_type(dtype);
    const View total = is_floating(dtype) && dtype != wide ? like_output(whole, wide) : result;
    for (std::size_t i = 1; i < terms.size(); ++i) {
      const View& sum = i + 1 == terms.size() ? result : total;
      program_.instructions.push_back(
          {std::make_shared<Elementwise>("accumulate", "Add", wide, sum.spec.shape, sum.spec.dtype),
           whole.device,
           {i == 1 ? result : total, terms[i]},
           {sum},
           whole.owner});
    }
  }

  View like_output(const Instruction& whole, DType dtype) {
    const auto spec = TensorSpec::dense(whole.outputs[0].spec.shape, dtype);
    return {program_.add({.device = whole.device, .bytes = spec.bytes(), .owner = whole.owner}), spec};
  }

  Program& program_;
  std::int64_t tiles_;
  std::vector<int> first_tile_;          // For each buffer: its first tile, or -1 if it is not split.
  std::vector<std::vector<bool>> cuts_;  // For each instruction.
};

}  // namespace

void cut_into_tiles(Program& program) {
  const TensorSpec* largest = nullptr;
  for (const Instruction& instruction : program.instructions) {
    const View& output = instruction.outputs[0];
    if (program.buffers[output.buffer].is_temporary() && output.spec.shape.rank() > 1 &&
        (largest == nullptr || output.spec.bytes() > largest->bytes())) {
      largest = &output.spec;
    }
  }
  for (const std::int64_t tiles : {4, 5, 3, 2}) {
    if (largest == nullptr || largest->shape[0] % tiles != 0) continue;
    Tiling(program, tiles, largest->bytes() / tiles + 1).apply();
    return;
  }
}

}  // namespace tare
