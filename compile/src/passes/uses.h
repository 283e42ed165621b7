// For passes that look for a few ops in a row.
#pragma once

#include "program/program.h"

namespace tare {

/// The instructions that touch each buffer, as they were when this was made.
class Uses {
 public:
  explicit Uses(Program& program) : program_(program), touches_(program.buffers.size()) {
    for (Instruction& instruction : program.instructions) {
      for (const View& view : instruction.inputs) touches_[view.buffer].readers.push_back(&instruction);
      for (const View& view : instruction.outputs) touches_[view.buffer].writers.push_back(&instruction);
    }
  }

  /// Whether it is all of a temporary that is written once.
  bool is_whole(const View& view) const {
    const Buffer& buffer = program_.buffers[view.buffer];
    return view.buffer < std::ssize(touches_) && buffer.is_temporary() && view.spec.is_contiguous() &&
           view.spec.bytes() == buffer.bytes && touches_[view.buffer].writers.size() == 1;
  }

  /// Null unless the view is whole, and written by such an op.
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
