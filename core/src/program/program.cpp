#include "program/program.h"

#include "runtime/fail.h"
#include "tensor/elementwise.h"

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
