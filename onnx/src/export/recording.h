// Note [Export]
//
// Tare's tensors have no symbolic shapes, so save() traces the model several times, with different batch
// sizes and lengths. Each trace becomes a Recording. All the recordings must have the same instructions, and
// may differ only in numbers such as shapes and slice bounds. Each number that differs is then written as a
// formula in sizes that the graph can look up at run time. The formula must hold in every trace.
#pragma once

#include <tare/core/fields.h>
#include <tare/core/op.h>

#include <functional>

#include "base/thread_state.h"

namespace tare::onnx {

/// A value is assigned once. Instructions refer to it by its index in Recording::values, and use -1 for none.
struct RecordedValue {
  DType dtype;
  Shape shape;
  int producer = -1;     ///< The instruction that computes the value, or -1 for an input or a constant.
  Tensor constant = {};  ///< Defined if the tensor existed before the trace.
};

/// One step of a recording. If `op` is null, `name` is either a traced call (see Tracer::add_call) or one of
/// the following, shown with its `numbers`:
///
///   empty, reshape, broadcast_to
///   transpose  {the input's axis for each axis of the result}
///   slice      {axis, start, stop, step}, as in Python
///   select     {axis, position}
///   assign     {axis, start, stop, step}: the first input, with that slice replaced by the second input
struct Instruction {
  std::string_view name;
  std::vector<int> inputs = {};
  std::vector<double> numbers = {};
  std::shared_ptr<const Op> op = {};
  std::vector<int> outputs = {};
  Label layer = nullptr;
};

/// One trace of a model. It has only the instructions that its outputs need, and no copies or in-place
/// writes.
struct Recording {
  /// The model's inputs come first.
  std::vector<RecordedValue> values;
  std::vector<Instruction> instructions;
  std::vector<int> outputs;
  std::vector<std::string> output_names;
};

/// Traces `function`. The tensors in `inputs` need only shapes and types, not values.
Recording record(const Tensors& inputs, const std::function<Fields()>& function);

}  // namespace tare::onnx
