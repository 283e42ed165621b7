// An optimised trace, which can run any later trace that has the same key. It keeps no tensors alive.
#pragma once

#include <tare/core/compile.h>

#include "program/memory_policy.h"
#include "run/executable.h"
#include "trace/key.h"
#include "trace/trace.h"

namespace tare {

class CompiledProgram {
 public:
  /// Compiles `trace`. The trace's numbers that are marked in `varies` become inputs, and the rest constants.
  CompiledProgram(const Trace& trace, const MemoryPolicy& policy, std::vector<bool> varies);

  bool has_key_of(const Trace& trace, const MemoryPolicy& policy) const;
  /// Adopts the numbers and the opaque ops of another trace with the same key. Returns false if the trace
  /// must be compiled again, in which case varies() also marks the constants that have changed.
  bool adapt_to(const Trace& trace);
  const std::vector<bool>& varies() const { return varies_; }

  /// Allocates the results that have no memory yet, and runs the program.
  void run(const std::vector<Binding>& bindings, Arena& arena);

  const Executable& executable() const { return executable_; }
  const MemoryPolicy& policy() const { return policy_; }
  RecordingInfo info() const;
  /// Estimates how much of the host's heap this program occupies.
  Bytes heap_bytes() const;

 private:
  Program optimised(const Trace& trace);
  void turn_numbers_into_inputs(Program& program, const Trace& trace);

  Key key_;
  MemoryPolicy policy_;
  std::vector<Trace::Number> numbers_;
  std::vector<bool> varies_;
  std::vector<std::pair<int, std::shared_ptr<const Op>>> opaque_ops_;
  std::vector<DType> input_types_;    // The type of each number that varies.
  std::vector<std::int64_t> inputs_;  // The values of those numbers, each at the start of an 8-byte slot.
  int inputs_buffer_ = -1;
  std::size_t traced_ops_ = 0;
  std::vector<std::pair<Device, std::size_t>> outside_bytes_;
  std::vector<int> bound_;  // All buffers except the temporaries.
  Executable executable_;
};

}  // namespace tare
