// What a function did with tensors, as a flat list of ops on numbered buffers. Views leave no trace but the
// specs through which ops see the buffers, and a write in place is an op whose output is a buffer in use.
//
//   Recorder -> Program -> passes -> Executable (kernels, memory plan, graphs)
#pragma once

#include <tare/core/op.h>

#include "memory/storage.h"

namespace tare {

struct Buffer {
  enum class Role : std::uint8_t {
    temporary,  ///< Lives in the arena, during a run.
    argument,   ///< Another tensor at each call.
    result,     ///< New at each call, and handed to the caller.
    external,   ///< The same memory at each call: a weight, a constant, an optimizer's state.
  };

  Role role = Role::temporary;
  Device device = {};
  std::size_t bytes = 0;
  OwnerTag owner = {};
  std::shared_ptr<Storage> storage = {};  ///< Of an external.
  TensorSpec given = {};                  ///< Of an argument: the elements that it has.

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
  unsigned long long site = 0;  ///< For the status word; 0 if the op reports nothing.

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
};

/// The instructions that first and last touch a buffer. Both are -1 if none does.
struct Lifetime {
  int first = -1, last = -1;
};
std::vector<Lifetime> lifetimes(const Program& program);

/// An instruction that copies the elements of `spec` from one buffer to the same places in another.
Instruction copy_between(const Program& program, int from, int to, const TensorSpec& spec);

std::string to_string(const Program& program);

}  // namespace tare
