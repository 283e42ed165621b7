// What a function did with tensors, as a flat list of ops on numbered buffers. Views show only in the
// specs through which ops see the buffers, and a write in place is an op whose output is a buffer in use.
//
//   Trace -> Program -> passes (fusion, kernels, memory policy) -> Layout (memory plan) -> Executable
//   (graphs)
#pragma once

#include <tare/core/op.h>

#include "device/storage.h"

namespace tare {

struct Buffer {
  enum class Role : std::uint8_t {
    temporary,  ///< Lives in the arena, during a run.
    argument,   ///< Another tensor at each call.
    result,     ///< New at each call, and handed to the caller.
    external,   ///< It was there before the call: a weight, a constant, an optimizer's state.
  };

  Role role = Role::temporary;
  Device device = {};
  std::size_t bytes = 0;
  OwnerTag owner = {};
  std::shared_ptr<Storage> storage = {};  ///< Of an external, while the program is being planned.
  std::optional<TensorSpec> given = {};   ///< Of an argument: its elements, if the program uses no others.
  bool is_pinned = false;                 ///< A temporary in host memory that `device` moves values to.

  bool is_temporary() const { return role == Role::temporary; }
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
  unsigned long long site = 0;                ///< For the status word; 0 if the op reports nothing.
  std::shared_ptr<const Kernel> kernel = {};  ///< Once the passes that make new ops are done.
  std::size_t workspace_bytes = 0;
  bool saves_workspace = false;  ///< It has a slower kernel for that.

  Signature signature() const;
  /// As in Divisible. The first is empty for an op that is not.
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

  std::vector<Buffer> buffers;
  std::vector<Instruction> instructions;
  bool has_early_updates = false;  ///< Some parameter is written before its backward pass is over.
};

/// The instructions that first and last touch a buffer. Both are -1 if none does.
struct Lifetime {
  int first = -1, last = -1;
};
std::vector<Lifetime> lifetimes(const Program& program);

/// The bytes of a device's temporaries and workspace that are alive at each instruction.
std::vector<std::size_t> bytes_over_time(const Program& program, Device device);
/// The GPU if it uses one, and else the CPU.
Device main_device(const Program& program);

/// Whether it writes host memory from a GPU, so that the host must wait for it.
bool writes_to_host(const Program& program, const Instruction& instruction);

/// An instruction that copies the elements of `spec` from one buffer to the same places in another.
Instruction copy_between(const Program& program, int from, int to, const TensorSpec& spec);

std::string to_string(const Program& program);

}  // namespace tare
