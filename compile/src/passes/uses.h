// An index of the readers and writers of each buffer, for passes that match short patterns of ops.
#pragma once

#include "program/program.h"

namespace tare {

/// The index reflects the program at the time of construction, and is not updated.
class Uses {
 public:
  explicit Uses(Program& program) : program_(program), touches_(program.buffers.size()) {
    for (Instruction& instruction : program.instructions) {
      for (const View& view : instruction.inputs) touches_[view.buffer].readers.push_back(&instruction);
      for (const View& view : instruction.outputs) touches_[view.buffer].writers.push_back(&instruction);
    }
  }

  /// Returns whether the view covers a whole temporary that is written exactly once.
  bool is_whole(const View& view) const {
    return view.buffer < std::ssize(touches_) && program_.is_whole_temporary(view) &&
           touches_[view.buffer].writers.size() == 1;
  }

  /// Returns the view's only writer, if the view is whole and the writer's op is a `TheOp`. Otherwise null.
  template <class TheOp>
  Instruction* only_writer(const View& view) const {
    if (!is_whole(view)) return nullptr;
    Instruction* writer = touches_[view.buffer].writers[0];
    return dynamic_cast<const TheOp*>(writer->op.get()) != nullptr ? writer : nullptr;
  }

  const std::vector<Instruction*>& readers(const View& view) const {
    return touches_.at(view.buffer).readers;
  }

 private:
  struct Touches {
    std::vector<Instruction*> writers, readers;
  };

  const Program& program_;
  std::vector<Touches> touches_;
};

}  // namespace tare
