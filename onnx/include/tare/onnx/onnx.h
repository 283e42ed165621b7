// Models from and to ONNX files. See docs/guide/saving.md.
//
//   onnx::Model model = onnx::load("classifier.onnx");
//   nn::Trainer(model, nn::Adam(), nn::cross_entropy).fit(train);
//   onnx::save(model, example_input, "tuned.onnx");
#pragma once

#include <tare/nn/module.h>

#include <map>

namespace tare::onnx {

struct Program;

/// An input of a graph, as the file declares it.
struct Input {
  std::string name;
  DType dtype = float32;
  std::optional<Shape> shape = {};  ///< With -1 for each symbolic size. Absent if even the rank is open.
};

struct LoadOptions {
  /// The values to return in place of the graph's outputs. What they do not depend on is neither checked nor
  /// loaded.
  std::vector<std::string> outputs = {};
  /// For a graph that takes [batch, channels, height, width], as PyTorch's do. The model then takes and gives
  /// [batch, height, width, channels], as Tare's image readers and layers do. This applies to every
  /// floating-point input and output of four or five axes.
  bool channels_last = false;
  /// Runs a float16 or bfloat16 graph in float32, inputs and outputs included. Training needs that.
  bool widen = false;
};

/// A graph as a module. Its inputs and outputs are Fields with the graph's names; a lone input needs no name.
class TARE_API Model : public nn::Module {
 public:
  Tensor forward(const Tensor& x) const override;
  Fields forward(const Fields& inputs) const override;

  std::vector<Input> inputs() const;
  std::vector<std::string> outputs() const;
  /// The names that LoadOptions::outputs can take, in the order in which the graph computes them.
  const std::vector<std::string>& values() const;

 private:
  friend Model load(const std::string& path, const LoadOptions& options);
  Model() = default;

  std::shared_ptr<const Program> program_;
};

/// Reads the weights onto default_device(). A FileError lists every op, attribute and type that Tare lacks.
TARE_API Model load(const std::string& path, const LoadOptions& options = {});

struct SaveOptions {
  /// For each input, the axes whose size may vary, with a name for each size. Axes with one name vary
  /// together. An input without a name is "input". If this is absent, the first axis of all inputs is
  /// "batch", and the second axis of each sequence varies if the model allows it.
  std::optional<std::map<std::string, std::map<int, std::string>>> dynamic_axes = {};
};

/// Writes what `model` does in inference, for inputs like `example`, whose values are not read. An input with
/// lengths gets a second one, NAME_lengths, and so does such an output. Weights beyond 2 GB go to `path` +
/// ".data". Replaces the file at once or not at all.
TARE_API void save(const nn::Layer& model, const Fields& example, const std::string& path,
                   const SaveOptions& options = {});

}  // namespace tare::onnx
