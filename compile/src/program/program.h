// The compiler's intermediate representation: a flat list of ops on numbered buffers. A view is not an op,
// but only the shape, strides and offset with which an op accesses a buffer. An in-place write is an op whose
// output is an existing buffer.
//
//   Trace -> Program -> passes -> ArenaLayout (the memory plan) -> Executable (CUDA graphs)
#pragma once

#include <tare/core/op.h>

#include "device/storage.h"

namespace tare {

struct Buffer {
  enum class Role : std::uint8_t {
    temporary,  ///< Lives in the arena during a run.
    argument,   ///< A different tensor at each call.
    result,     ///< New at each call, and handed to the caller.
    external,   ///< Existed before the call: a weight, a constant or optimizer state.
  };

  Role role = Role::temporary;
  Device device = {};
  std::size_t bytes = 0;
  OwnerTag owner = {};
  std::shared_ptr<Storage> storage = {};  ///< An external's memory. Set only during planning.
  std::optional<TensorSpec> given = {};   ///< An argument's view, if the program stays within that view.
  /// The buffer is a temporary in pinned host memory, to which `device` offloads values.
  bool is_pinned = false;

  bool is_temporary() const { return role == Role::temporary; }
  /// Returns whether the buffer has a different address at each call.
  bool moves() const { return role == Role::argument || role == Role::result; }
};

struct View {
  int buffer = -1;
  TensorSpec spec = {};
};

struct Instruction {
  std::shared_ptr<const Op> op = {};
  Device device = {};
  std::vector<View> inputs = {}, outputs = {};
  OwnerTag owner = {};
  unsigned long long site = 0;  ///< Identifies the op in the status word. 0 if it reports no errors.
  std::shared_ptr<const Kernel> kernel = {};  ///< Set after the passes that create ops have run.
  std::size_t workspace_bytes = 0;
  bool saves_workspace = false;  ///< The kernel is a slower one that needs less workspace.

  Signature signature() const;
  /// These forward to Divisible. row_axes() returns an empty list if the op is not Divisible.
  std::vector<int> row_axes(std::int64_t rows) const;
  std::shared_ptr<const Op> op_for_rows(std::int64_t count, std::int64_t rows, const Shape& result) const;

  template <class Visit>
  void for_each_view(Visit visit) const {
    for (const View& view : inputs) visit(view);
    for (const View& view : outputs) visit(view);
  }
};

struct Program {
  int add(Buffer buffer) {
    buffers.push_back(std::move(buffer));
    return static_cast<int>(buffers.size()) - 1;
  }

  /// Returns whether `view` is contiguous and covers all of a temporary.
  bool is_whole_temporary(const View& view) const {
    const Buffer& buffer = buffers[view.buffer];
    return buffer.is_temporary() && view.spec.is_contiguous() && view.spec.bytes() == buffer.bytes;
  }

  /// Erases the instructions that a pass has dropped by setting their op to null.
  void erase_dropped() {
    std::erase_if(instructions, [](const Instruction& instruction) { return instruction.op == nullptr; });
  }

  std::vector<Buffer> buffers;
  std::vector<Instruction> instructions;
  bool has_early_updates = false;  ///< A parameter is updated before the backward pass ends.
};

/// The instructions that first and last touch a buffer. Both are -1 if none does.
struct Lifetime {
  int first = -1, last = -1;
};
std::vector<Lifetime> lifetimes(const Program& program);

/// Returns the total size of a device's live temporaries and workspace at each instruction.
std::vector<std::size_t> bytes_over_time(const Program& program, Device device);
/// Returns the GPU that the program uses, or the CPU if it uses none.
Device main_device(const Program& program);

/// Returns whether the instruction writes host memory from a GPU, so that the host must wait for it.
bool writes_to_host(const Program& program, const Instruction& instruction);

/// Returns an instruction that copies the elements of `spec` to the same positions in another buffer.
Instruction copy_between(const Program& program, int from, int to, const TensorSpec& spec);

std::string to_string(const Program& program);

}  // namespace tare
