#include <tare/core/op.h>
#include <tare/onnx/onnx.h>

#include "fuzz/fuzz.h"

namespace tare::test {

void fuzz(const std::string& path, std::span<const std::byte> bytes) {
  const onnx::Model model = onnx::load(path);
  // A graph may rightly loop for ever, or ask for a large tensor. So it runs for its shapes, and without
  // loops.
  if (std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()).find("Loop") !=
      std::string_view::npos)
    return;
  const ShapesOnly shapes_only;
  Fields inputs;
  for (const onnx::Input& input : model.inputs()) {
    Shape shape = input.shape.value_or(Shape{2, 3});
    for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = shape[axis] < 0 ? 3 : shape[axis];
    if (std::ranges::any_of(shape, [](std::int64_t size) { return size > 64; })) return;
    inputs.set(input.name, empty(shape, {input.dtype}));
  }
  model(inputs);
}

}  // namespace tare::test
