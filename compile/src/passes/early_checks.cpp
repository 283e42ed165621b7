// An optimizer checks all gradients for NaN and infinity just before its update, when most of them have left
// the CPU's cache. This pass checks each large gradient as soon as it is complete. The loss is still checked
// first, so that the error names the real cause. On a GPU the checks stay in a single launch.
//
// With a small batch, the weight gradient of a Dense layer is far larger than the two matrices whose product
// it is. The check is then given those two factors too, and reads the gradient only if the factors are large
// enough for their product to overflow.
#include <map>

#include "commit/finite.h"
#include "device/backend.h"
#include "matmul/op.h"
#include "passes/passes.h"

namespace tare {
namespace {

constexpr std::size_t least_bytes = 128 << 10;

/// Returns flat views of the two inputs of `writer`, if it is a matmul that computes all of `product` from
/// much smaller inputs. Otherwise returns an empty list.
std::vector<View> small_factors(const Program& program, const Instruction& writer, const View& product) {
  if (dynamic_cast<const MatMul*>(writer.op.get()) == nullptr || writer.inputs.size() != 2) return {};
  const View& output = writer.outputs[0];
  if (output.buffer != product.buffer || output.spec.bytes() != program.buffers[output.buffer].bytes)
    return {};
  std::vector<View> factors;
  for (const auto& [buffer, spec] : writer.inputs) {
    const std::size_t bytes = program.buffers[buffer].bytes;
    if (spec.dtype != float32 || spec.bytes() != bytes || 8 * bytes > product.spec.bytes()) return {};
    factors.push_back(
        {buffer, TensorSpec::dense({static_cast<std::int64_t>(bytes / sizeof(float))}, float32)});
  }
  return product.spec.dtype == float32 ? factors : std::vector<View>();
}

/// Returns a check of only the listed `inputs` of the check `whole`. It will run just after `previous`.
Instruction part_of(Program& program, const Instruction& whole, const std::vector<std::size_t>& inputs,
                    const Instruction& previous) {
  const auto& op = dynamic_cast<const CheckFinite&>(*whole.op);
  Instruction part{.device = whole.device, .owner = whole.owner};
  std::vector<std::string> subjects;
  for (const std::size_t input : inputs) {
    subjects.push_back(op.subjects[input]);
    part.inputs.push_back(whole.inputs[input]);
  }
  const auto check = std::make_shared<CheckFinite>(subjects, op.squares);
  if (const auto factors = small_factors(program, previous, part.inputs[0]);
      inputs.size() == 1 && !factors.empty()) {
    part.inputs.insert(part.inputs.end(), factors.begin(), factors.end());
    check->terms = previous.inputs[0].spec.shape[-1];
  }
  part.op = check;
  part.outputs = {{program.add(program.buffers[whole.outputs[0].buffer]), whole.outputs[0].spec}};
  part.site = whole.site != 0 ? site_of(*part.op, nullptr) : 0;
  return part;
}

}  // namespace

void check_early(Program& program) {
  std::vector<Instruction> all = std::exchange(program.instructions, {});
  std::vector<std::vector<Instruction>> before(all.size());
  std::vector<std::size_t> complete_at(program.buffers.size());
  std::size_t earliest = 0;  // A check never moves before an earlier check, or before a write to an external.
  for (std::size_t now = 0; now < all.size(); ++now) {
    Instruction& instruction = all[now];
    if (instruction.device.is_cpu() && dynamic_cast<const CheckFinite*>(instruction.op.get()) != nullptr) {
      const auto place_of = [&](const View& input) { return std::max(complete_at[input.buffer], earliest); };
      std::size_t last = earliest;
      for (const View& input : instruction.inputs) last = std::max(last, place_of(input));
      std::map<std::size_t, std::vector<std::size_t>> by_place;
      for (std::size_t i = 0; const View& input : instruction.inputs)
        by_place[input.spec.bytes() >= least_bytes ? place_of(input) : last].push_back(i++);
      for (const auto& [place, inputs] : by_place)
        before[place].push_back(
            part_of(program, instruction, inputs, place > 0 ? all[place - 1] : instruction));
      instruction.op = nullptr;
      earliest = last;
      continue;
    }
    for (const View& output : instruction.outputs) {
      complete_at[output.buffer] = now + 1;
      if (program.buffers[output.buffer].role == Buffer::Role::external) earliest = now + 1;
    }
  }
  for (std::size_t now = 0; now < all.size(); ++now) {
    std::ranges::move(before[now], std::back_inserter(program.instructions));
    if (all[now].op != nullptr) program.instructions.push_back(std::move(all[now]));
  }
}

}  // namespace tare
