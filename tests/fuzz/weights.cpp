#include <tare/nn/weights.h>

#include "fuzz/fuzz.h"

namespace tare::test {
namespace {

/// It has whatever the file has, so that loading gets as far as the values.
struct Likeness : nn::Module {
  explicit Likeness(std::span<const nn::TensorInfo> tensors, std::size_t depth = 0) {
    std::map<std::string, std::vector<nn::TensorInfo>> children;
    for (const nn::TensorInfo& tensor : tensors) {
      const std::size_t dot = tensor.name.find('.');
      if (dot == std::string::npos || depth > 8) {
        add_parameter(tensor.name, nn::constant(0), {.is_filter = tensor.shape.rank() > 2});
      } else {
        children[tensor.name.substr(0, dot)].push_back(
            {tensor.name.substr(dot + 1), tensor.dtype, tensor.shape});
      }
    }
    for (const auto& [name, own] : children) add(name, Likeness(own, depth + 1));
  }
};

}  // namespace

void fuzz(const std::string& path, std::span<const std::byte> bytes) {
  const Likeness model(nn::inspect(path).tensors);
  nn::load(model, path, {.layout = bytes.size() % 2 == 0 ? nn::Layout::tare : nn::Layout::pytorch});
}

}  // namespace tare::test
