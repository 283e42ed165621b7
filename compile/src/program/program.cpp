#include "program/program.h"

#include <numeric>

#include "base/fail.h"
#include "dispatch/divisible.h"
#include "dispatch/elementwise.h"
#include "memory/heap.h"

namespace tare {
namespace {

std::string list(const Program& program, const std::vector<View>& views) {
  constexpr std::array prefixes = {"t", "arg", "result", "x"};
  std::string all;
  for (const auto& [buffer, spec] : views) {
    all += text("{}{}{}", all.empty() ? "" : ", ", prefixes[static_cast<int>(program.buffers[buffer].role)],
                buffer);
    if (spec.offset != 0) all += text("+{}", spec.offset);
    all += text(" {}{}", spec.dtype, spec.shape);
    if (!spec.is_contiguous()) all += text("/{}", spec.strides);
  }
  return all;
}

}  // namespace

std::vector<Lifetime> lifetimes(const Program& program) {
  std::vector<Lifetime> all(program.buffers.size());
  for (int i = 0; i < std::ssize(program.instructions); ++i) {
    program.instructions[i].for_each_view([&](const View& view) {
      Lifetime& life = all[view.buffer];
      life = {life.first < 0 ? i : life.first, i};
    });
  }
  return all;
}

std::vector<int> Instruction::row_axes(std::int64_t rows) const {
  const auto* divisible = dynamic_cast<const Divisible*>(op.get());
  return divisible != nullptr ? divisible->row_axes(signature(), rows) : std::vector<int>();
}

std::shared_ptr<const Op> Instruction::op_for_rows(std::int64_t count, std::int64_t rows,
                                                   const Shape& result) const {
  const std::shared_ptr<const Op> smaller = dynamic_cast<const Divisible&>(*op).for_rows(count, rows, result);
  return smaller != nullptr ? smaller : op;
}

Signature Instruction::signature() const {
  Signature signature{device};
  for (const View& view : inputs) signature.inputs.push_back(view.spec);
  for (const View& view : outputs) signature.outputs.push_back(view.spec);
  return signature;
}

std::vector<std::size_t> bytes_over_time(const Program& program, Device device) {
  const std::vector<Lifetime> lives = lifetimes(program);
  std::vector<std::size_t> bytes(program.instructions.size() + 1);
  for (std::size_t i = 0; i < lives.size(); ++i) {
    const Buffer& buffer = program.buffers[i];
    if (!buffer.is_temporary() || buffer.device != device || buffer.is_pinned || lives[i].first < 0) continue;
    bytes[lives[i].first] += round_up(buffer.bytes);
    bytes[lives[i].last + 1] -= round_up(buffer.bytes);
  }
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  for (std::size_t i = 0; i < program.instructions.size(); ++i) {
    const Instruction& instruction = program.instructions[i];
    if (instruction.device == device) bytes[i] += round_up(instruction.workspace_bytes);
  }
  return bytes;
}

Device main_device(const Program& program) {
  const auto on_gpu =
      std::ranges::find(program.instructions, false, [](const Instruction& i) { return i.device.is_cpu(); });
  return on_gpu != program.instructions.end() ? on_gpu->device : Device::cpu();
}

bool writes_to_host(const Program& program, const Instruction& instruction) {
  return std::ranges::any_of(instruction.outputs, [&](const View& view) {
    return program.buffers[view.buffer].device != instruction.device;
  });
}

Instruction copy_between(const Program& program, int from, int to, const TensorSpec& spec) {
  return {std::make_shared<Elementwise>("copy", "Identity", spec.dtype, spec.shape, spec.dtype),
          program.buffers[from].device,
          {{from, spec}},
          {{to, spec}}};
}

std::string to_string(const Program& program) {
  constexpr std::size_t longest_settings = 200;
  std::string lines;
  for (const Instruction& instruction : program.instructions) {
    lines += text("{} = {}({}) on {}", list(program, instruction.outputs), instruction.op->name(),
                  list(program, instruction.inputs), instruction.device);
    if (instruction.owner.layer != nullptr) lines += text(" in {}", *instruction.owner.layer);
    if (const std::string settings = instruction.op->settings(); !settings.empty()) {
      lines += text(": {}{}", settings.substr(0, longest_settings),
                    settings.size() > longest_settings ? "..." : "");
    }
    lines += '\n';
  }
  return lines;
}

}  // namespace tare
