// Note [Export]
//
// Our tensors have no symbolic shapes, so save() traces the model several times, with other batch sizes and
// lengths. Each trace becomes a Recording. They must all have the same instructions, and differ only in
// numbers. Every such number is then written as a formula in sizes that the graph can look up, which must
// hold in all the traces.
#pragma once

#include <tare/core/fields.h>
#include <tare/core/op.h>

#include <functional>

#include "base/thread_state.h"

namespace tare::onnx {

/// A value is written once, and referred to by its position. An absent one is -1.
struct RecordedValue {
  DType dtype;
  Shape shape;
  int producer = -1;     ///< The instruction. It has none if it is an input or a constant.
  Tensor constant = {};  ///< If it existed before the trace.
};

/// Without an `op`, the name is that of a call (see Tracer::add_call), or one of:
///
///   empty, reshape, broadcast_to
///   transpose  {the axis of the input for each of the result}
///   slice      {axis, start, stop, step}, as in Python
///   select     {axis, position}
///   assign     {axis, start, stop, step}: the first input, with the second in the place of that slice
struct Instruction {
  std::string_view name;
  std::vector<int> inputs = {};
  std::vector<double> numbers = {};
  std::shared_ptr<const Op> op = {};
  std::vector<int> outputs = {};
  Label layer = nullptr;
};

/// It has only what its outputs need, and no copies or writes in place.
struct Recording {
  std::vector<RecordedValue> values;
  std::vector<Instruction> instructions;
  std::vector<int> outputs;  ///< The inputs are the first values.
  std::vector<std::string> output_names;
};

/// Traces `function`, whose `inputs` need no values.
Recording record(const Tensors& inputs, const std::function<Fields()>& function);

}  // namespace tare::onnx
