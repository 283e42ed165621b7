// The logits of a large vocabulary are often the largest tensor of a step, yet each row is needed only
// briefly. This pass collects every op that touches the logits or their gradient: the matmul and bias that
// produce them, the loss, the metrics, and the gradients of the input, weight and bias. It runs all of these
// ops on one chunk of rows, then on the next chunk.
//
// The backward pass therefore starts before the loss is complete. That is possible because the gradient of
// each row's loss is normally a sample weight divided by a count, and does not depend on the total loss. If
// the gradient does depend on the total loss, the program is left unchanged.
#include <map>
#include <set>

#include "device/backend.h"
#include "dispatch/elementwise.h"
#include "host/parallel.h"
#include "matmul/op.h"
#include "passes/passes.h"
#include "replica/collectives.h"
#include "softmax/op.h"
#include "tensor/dry_run.h"
#include "view/restride.h"

namespace tare {
namespace {

constexpr std::int64_t least_classes = 1024;

/// Returns the number of chunks. Each chunk reads the whole weight, and reads and writes the weight's whole
/// gradient. On the CPU, the arithmetic of 128 rows hides that traffic, and a chunk that fits the last-level
/// cache is faster. A GPU needs 2,048 rows to hide it, and uses fewer only if the step would not fit
/// otherwise.
std::int64_t chunks_of(Device device, const TensorSpec& logits, bool small_chunks) {
  const std::int64_t rows = logits.shape.elements() / logits.shape[-1];
  const std::int64_t bytes = device.is_cpu() ? 4 << 20 : 16 << 20;
  const std::int64_t cached_rows = bytes / (logits.shape[-1] * size_of(logits.dtype));
  if (device.is_cpu() || small_chunks) return ceil_div(rows, std::max<std::int64_t>(cached_rows, 128));
  return rows / std::max<std::int64_t>(cached_rows, 2048);
}

/// Returns whether cuBLAS can produce float32 from both 16-bit types, which holds for GPUs that have TF32.
/// The absent GPU of a dry run is assumed to be older.
bool has_wide_products(Device device) { return !DryRun::is_for_card() && backend(device).has_tf32(); }

/// The buffers that a set of instructions reads and writes.
struct Footprint {
  void add(const Instruction& instruction) {
    for (const View& view : instruction.inputs) read.insert(view.buffer);
    for (const View& view : instruction.outputs) written.insert(view.buffer);
    has_collective = has_collective || instruction.op->traits().is_collective;
  }
  bool must_precede(const Instruction& instruction) const {
    bool must = std::ranges::any_of(instruction.outputs,
                                    [&](const View& view) { return read.contains(view.buffer); });
    instruction.for_each_view([&](const View& view) { must = must || written.contains(view.buffer); });
    return must || (has_collective && instruction.op->traits().is_collective);
  }
  std::set<int> read, written;
  bool has_collective = false;
};

/// The operands of an instruction that can run on a chunk of rows.
struct ByRows {
  struct Operand : View {
    int axis = Divisible::whole;  ///< The axis that indexes the rows.
  };

  /// Returns nothing unless every operand that has the rows can be viewed as a matrix with those rows, and
  /// every other operand as a matrix or a vector.
  static std::optional<ByRows> of(const Instruction& instruction, std::int64_t rows) {
    const std::vector<int> axes = instruction.row_axes(rows);
    std::vector<Operand> all;
    bool fits = !axes.empty() && instruction.outputs.size() == 1;
    instruction.for_each_view([&](const View& view) {
      if (!fits) return;
      const int axis = axes[all.size()];
      const Shape& shape = view.spec.shape;
      const std::int64_t own_rows = axis == Divisible::whole ? 1 : rows,
                         columns = shape.elements() / own_rows;
      std::optional<TensorSpec> spec;
      if (axis == Divisible::whole ? shape.rank() <= 2 : shape.rank() == 2 && shape[axis] == rows) {
        spec = view.spec;
      } else if (axis != 1 && (columns == 1 || columns == shape[-1])) {
        spec = restrided(view.spec, {own_rows, columns});
      }
      fits = spec.has_value();
      if (spec) all.push_back({{view.buffer, *spec}, axis});
    });
    return fits ? std::optional(ByRows{{all.begin(), all.end() - 1}, all.back()}) : std::nullopt;
  }

  std::vector<Operand> inputs;
  Operand output;
};

class Chunking {
 public:
  Chunking(Program& program, const View& logits)
      : program_(program), classes_(logits.spec.shape[-1]), rows_(logits.spec.shape.elements() / classes_) {
    spread_from(logits.buffer);
  }

  bool apply(std::int64_t chunks) {
    const auto makes_logits = [&](const auto& member) {
      return wide_.contains(member.second.output.buffer) &&
             dynamic_cast<const MatMul*>(program_.instructions[member.first].op.get()) != nullptr;
    };
    if (std::ranges::none_of(members_, makes_logits) || !rows_agree()) return false;
    std::vector<Instruction> before, after;
    Footprint ours, later;
    const int last = members_.rbegin()->first;
    for (int i = first(); i <= last; ++i) {
      const Instruction& instruction = program_.instructions[i];
      if (members_.contains(i)) {
        if (later.must_precede(instruction)) return false;
        ours.add(instruction);
      } else if (ours.must_precede(instruction) || later.must_precede(instruction)) {
        later.add(after.emplace_back(instruction));
      } else {
        before.push_back(instruction);
      }
    }
    for (std::int64_t chunk = 0; chunk < chunks; ++chunk)
      emit(rows_ * chunk / chunks, rows_ * (chunk + 1) / chunks, before);
    before.insert(before.end(), after.begin(), after.end());
    std::vector<Instruction>& all = program_.instructions;
    all.insert(all.erase(all.begin() + first(), all.begin() + last + 1), std::move_iterator(before.begin()),
               std::move_iterator(before.end()));
    return true;
  }

  /// Returns the index of the first chunked instruction. Earlier instructions do not move.
  int first() const { return members_.begin()->first; }

 private:
  using Operand = ByRows::Operand;

  static std::vector<Operand> operands_of(const ByRows& member) {
    std::vector<Operand> all = member.inputs;
    all.push_back(member.output);
    return all;
  }

  bool is_whole_matrix(const Operand& x) const {
    if (x.axis < 0 || x.spec.shape.rank() != 2) return false;
    const Buffer& buffer = program_.buffers[x.buffer];
    return buffer.is_temporary() && x.spec.bytes() == buffer.bytes && x.spec.shape[1 - x.axis] == classes_ &&
           x.spec.strides[x.axis] == classes_ && x.spec.strides[1 - x.axis] == 1;
  }

  /// If every instruction that touches `buffer` can run by rows, marks the buffer as wide, and continues with
  /// those instructions' other logit-sized operands. A wide buffer only ever exists one chunk at a time.
  void spread_from(int buffer) {
    std::map<int, ByRows> users;
    for (int i = 0; i < std::ssize(program_.instructions); ++i) {
      bool touches = false;
      program_.instructions[i].for_each_view(
          [&](const View& view) { touches = touches || view.buffer == buffer; });
      if (!touches) continue;
      const auto member = ByRows::of(program_.instructions[i], rows_);
      const auto is_misfit = [&](const Operand& x) { return x.buffer == buffer && !is_whole_matrix(x); };
      if (!member || std::ranges::any_of(operands_of(*member), is_misfit)) return;
      users.emplace(i, *member);
    }
    wide_.insert(buffer);
    members_.insert(users.begin(), users.end());
    for (const auto& [index, member] : users) {
      for (const Operand& x : operands_of(member)) {
        if (is_whole_matrix(x) && !wide_.contains(x.buffer)) spread_from(x.buffer);
      }
    }
  }

  /// Checks that whatever one member writes, the other members access in the same rows, and so in the same
  /// chunk.
  bool rows_agree() const {
    for (const auto& [index, writer] : members_) {
      const Operand& written = writer.output;
      for (const auto& [other_index, other] : members_) {
        for (const Operand& x : other_index == index ? other.inputs : operands_of(other)) {
          if (x.buffer != written.buffer) continue;
          if (x.axis < 0 || written.axis < 0 || x.spec.offset != written.spec.offset ||
              x.spec.strides[x.axis] != written.spec.strides[written.axis])
            return false;
        }
      }
    }
    return true;
  }

  int add_like(int buffer, std::size_t bytes) {
    return program_.add(
        {.device = program_.buffers[buffer].device, .bytes = bytes, .owner = program_.buffers[buffer].owner});
  }

  void emit(std::int64_t first, std::int64_t last, std::vector<Instruction>& out) {
    std::map<int, int> narrowed;
    for (const int buffer : wide_)
      narrowed[buffer] = add_like(buffer, program_.buffers[buffer].bytes / rows_ * (last - first));
    const auto part_of = [&](const Operand& x) {
      View part = x;
      if (x.axis < 0) return part;
      part.spec.shape[x.axis] = last - first;
      if (wide_.contains(x.buffer)) {
        part.buffer = narrowed[x.buffer];
      } else {
        part.spec.offset += first * x.spec.strides[x.axis];
      }
      return part;
    };
    for (const auto& [index, member] : members_) {
      Instruction& part = out.emplace_back(program_.instructions[index]);

      std::ranges::transform(member.inputs, part.inputs.begin(), part_of);
      part.outputs[0] = part_of(member.output);
      part.op = part.op_for_rows(last - first, rows_, part.outputs[0].spec.shape);
      if (member.output.axis < 0) add_to_total(index, first == 0, last == rows_, out);
    }
  }

  /// Makes `out.back()`, which is a chunk of member `index`, add its output to the sum of the earlier chunks.
  /// A 16-bit sum would be rounded at every chunk, so it is kept in float32 until the last chunk.
  void add_to_total(int index, bool is_first, bool is_last, std::vector<Instruction>& out) {
    const Instruction& member = program_.instructions[index];
    const View result = out.back().outputs[0];
    const DType dtype = result.spec.dtype, wide = compute_type(dtype);
    if (dtype == wide && is_first) return;
    const auto fresh = [&](DType type) {
      const TensorSpec spec = TensorSpec::dense(result.spec.shape, type);
      return View{add_like(result.buffer, spec.bytes()), spec};
    };
    if (is_first) wide_totals_[index] = fresh(wide);
    const View total = dtype == wide ? result : wide_totals_[index];
    const auto accumulate = [&](const std::vector<View>& terms, const View& sum) {
      out.push_back({std::make_shared<Elementwise>("accumulate", terms.size() == 1 ? "Identity" : "Add", wide,
                                                   sum.spec.shape, sum.spec.dtype),
                     member.device,
                     terms,
                     {sum},
                     member.owner});
    };
    if (dynamic_cast<const MatMul*>(member.op.get()) != nullptr &&
        (dtype == wide || has_wide_products(member.device))) {  // A matmul can accumulate into its output.
      out.back().outputs[0] = total;
      if (!is_first) out.back().inputs.push_back(total);
      if (is_last && dtype != wide) accumulate({total}, result);
      return;
    }
    const View term = out.back().outputs[0] = fresh(dtype);
    accumulate(is_first ? std::vector{term} : std::vector{total, term}, is_last ? result : total);
  }

  Program& program_;
  std::int64_t classes_, rows_;
  std::set<int> wide_;
  std::map<int, ByRows> members_;    // The chunked instructions, by index in the program.
  std::map<int, View> wide_totals_;  // The float32 sums, by the same index.
};

}  // namespace

void chunk_logits(Program& program, bool small_chunks) {
  for (std::size_t i = 0; i < program.instructions.size(); ++i) {
    const Instruction& instruction = program.instructions[i];
    if (dynamic_cast<const Softmax*>(instruction.op.get()) == nullptr) continue;
    const View logits = instruction.inputs[0];
    if (logits.spec.shape[-1] < least_classes) continue;
    const std::int64_t chunks = chunks_of(instruction.device, logits.spec, small_chunks);
    if (chunks <= 1) continue;
    if (Chunking chunking(program, logits); chunking.apply(chunks)) i = chunking.first();
  }
}

}  // namespace tare
