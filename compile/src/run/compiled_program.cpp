#include "run/compiled_program.h"

#include <algorithm>
#include <cstring>

#include "autograd/copy.h"
#include "dispatch/elementwise.h"
#include "passes/passes.h"

namespace tare {
namespace {

template <class T>
void store(const Scalar& value, std::int64_t& place) {
  const auto converted = value.as<T>();
  std::memcpy(&place, &converted, sizeof(T));
}

}  // namespace

CompiledProgram::CompiledProgram(const Trace& trace, const MemoryPolicy& policy, std::vector<bool> varies)
    : key_(trace.key().begin(), trace.key().end()),
      policy_(policy),
      numbers_(trace.numbers()),
      varies_(std::move(varies)),
      opaque_ops_(trace.opaque_ops()),
      executable_(optimised(trace)) {
  adapt_to(trace);
}

Program CompiledProgram::optimised(const Trace& trace) {
  Program program = trace.program();
  traced_ops_ = program.instructions.size();
  for (int i = 0; i < std::ssize(program.buffers); ++i) {
    program.buffers[i].storage = nullptr;
    if (const Storage* block = trace.bindings()[i].storage.get()) {
      bound_.push_back(i);
      outside_bytes_.emplace_back(block->device(),
                                  counted_bytes(block->device(), block->owner(), block->bytes()));
    }
  }
  varies_.resize(numbers_.size());
  if (std::ranges::count(varies_, true) > 0) turn_numbers_into_inputs(program, trace);
  simplify(program, policy_);
  apply_policy(program, policy_);
  return program;
}

// The varying numbers share one host buffer, which is uploaded to each GPU at the start of the program.
void CompiledProgram::turn_numbers_into_inputs(Program& program, const Trace& trace) {
  inputs_.resize(std::ranges::count(varies_, true));
  const auto all = TensorSpec::dense({std::ssize(inputs_)}, int64);
  inputs_buffer_ =
      program.add({Buffer::Role::external, Device::cpu(), all.bytes(), {nullptr, memory::Kind::data}});
  std::vector<Instruction> uploads;
  const auto buffer_on = [&](Device device) {
    if (device.is_cpu()) return inputs_buffer_;
    const auto known = std::ranges::find(uploads, device, &Instruction::device);
    if (known != uploads.end()) return known->outputs[0].buffer;
    const int own =
        program.add({Buffer::Role::temporary, device, all.bytes(), {nullptr, memory::Kind::input}});
    uploads.push_back({std::make_shared<Transfer>(Transfer::Direction::upload),
                       device,
                       {{inputs_buffer_, all}},
                       {{own, all}}});
    return own;
  };
  for (std::size_t i = 0; i < varies_.size(); ++i) {
    if (!varies_[i]) continue;
    const auto& [index, operand, value] = trace.numbers()[i];
    Instruction& instruction = program.instructions[index];
    const auto op = std::make_shared<Elementwise>(static_cast<const Elementwise&>(*instruction.op));
    op->constants[operand].reset();
    const auto inputs_before = std::count_if(op->constants.begin(), op->constants.begin() + operand,
                                             [](const auto& constant) { return !constant; });
    const auto offset =
        static_cast<std::int64_t>(input_types_.size() * sizeof(std::int64_t) / size_of(op->compute));
    instruction.inputs.insert(instruction.inputs.begin() + inputs_before,
                              {buffer_on(instruction.device), {op->compute, {}, {}, offset}});
    input_types_.push_back(op->compute);
    instruction.op = op;
  }
  program.instructions.insert(program.instructions.begin(), uploads.begin(), uploads.end());
}

bool CompiledProgram::has_key_of(const Trace& trace, const MemoryPolicy& policy) const {
  return policy == policy_ && std::ranges::equal(key_, trace.key());
}

bool CompiledProgram::adapt_to(const Trace& trace) {
  bool fits = true;
  for (std::size_t i = 0; i < numbers_.size(); ++i) {
    if (varies_[i] || numbers_[i] == trace.numbers()[i]) continue;
    varies_[i] = true;
    fits = false;
  }
  for (std::size_t i = 0; i < opaque_ops_.size() && fits; ++i) {
    const std::shared_ptr<const Op>& op = trace.opaque_ops()[i].second;
    fits =
        op == opaque_ops_[i].second || executable_.replace_op(std::exchange(opaque_ops_[i].second, op), op);
  }
  for (std::size_t i = 0, next = 0; fits && next < inputs_.size(); ++i) {
    if (!varies_[i]) continue;
    const DType dtype = input_types_[next];
    (dtype == float32   ? store<float>
     : dtype == float64 ? store<double>
                        : store<std::int64_t>)(trace.numbers()[i].value, inputs_[next++]);
  }
  return fits;
}

void CompiledProgram::run(const std::vector<Binding>& bindings, Arena& arena) {
  for (const int buffer : bound_) {
    const auto& [storage, shift] = bindings[buffer];
    const bool is_result = executable_.program().buffers[buffer].role == Buffer::Role::result;
    if (is_result && !storage->has_memory()) storage->allocate();
    executable_.bind(buffer, storage->data() != nullptr ? storage->data() + shift : nullptr);
  }
  if (inputs_buffer_ >= 0) executable_.bind(inputs_buffer_, reinterpret_cast<std::byte*>(inputs_.data()));
  executable_.run(arena);
}

RecordingInfo CompiledProgram::info() const {
  const Program& program = executable_.program();
  const Device device = main_device(program);
  RecordingInfo info{.ops = traced_ops_, .kernels = program.instructions.size(), .text = to_string(program)};
  if (const ArenaLayout::Region* region = executable_.layout().region(device)) {
    info.arena_bytes = Bytes(region->bytes);
    info.least_arena_bytes = Bytes(region->least_bytes);
  }
  info.predicted_bytes = info.arena_bytes;
  for (const auto& [where, bytes] : outside_bytes_)
    info.predicted_bytes = info.predicted_bytes + Bytes(where == device ? bytes : 0);
  return info;
}

// The constants are rough allowances for the ops, the kernels and the tables in the Executable.
Bytes CompiledProgram::heap_bytes() const {
  const Program& program = executable_.program();
  std::size_t bytes = program.buffers.size() * (sizeof(Buffer) + 64) + key_.size() * sizeof(key_[0]);
  for (const Instruction& instruction : program.instructions)
    bytes +=
        sizeof(Instruction) + 768 + (instruction.inputs.size() + instruction.outputs.size()) * sizeof(View);
  return Bytes(bytes);
}

}  // namespace tare
