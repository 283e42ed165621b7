// A trace after the passes, ready to run any later trace with the same key. It holds no tensors.
#pragma once

#include <tare/core/compile.h>

#include "program/memory_policy.h"
#include "run/executable.h"
#include "trace/key.h"
#include "trace/trace.h"

namespace tare {

class CompiledProgram {
 public:
  /// The numbers of the trace that `varies` marks become inputs, and the rest constants.
  CompiledProgram(const Trace& trace, const MemoryPolicy& policy, std::vector<bool> varies);

  bool has_key_of(const Trace& trace, const MemoryPolicy& policy) const;
  /// Takes the numbers, and the ops without attributes, of a trace with its key. False if it must be compiled
  /// again, with more numbers marked in varies().
  bool adapt_to(const Trace& trace);
  const std::vector<bool>& varies() const { return varies_; }

  /// Results that have no memory get it first.
  void run(const std::vector<Binding>& bindings, Arena& arena);

  const Executable& executable() const { return executable_; }
  const MemoryPolicy& policy() const { return policy_; }
  RecordingInfo info() const;
  /// Of the host's heap, roughly.
  Bytes heap_bytes() const;

 private:
  Program optimised(const Trace& trace);
  void turn_numbers_into_inputs(Program& program, const Trace& trace);

  Key key_;
  MemoryPolicy policy_;
  std::vector<Trace::Number> numbers_;
  std::vector<bool> varies_;
  std::vector<std::pair<int, std::shared_ptr<const Op>>> opaque_ops_;
  std::vector<DType> input_types_;    // Of the numbers that vary.
  std::vector<std::int64_t> inputs_;  // Their values, each in its type at the start of eight bytes.
  int inputs_buffer_ = -1;
  std::size_t traced_ops_ = 0;
  std::vector<std::pair<Device, std::size_t>> outside_bytes_;
  std::vector<int> bound_;  // The buffers that are no temporaries.
  Executable executable_;
};

}  // namespace tare
