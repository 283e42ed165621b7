// Loads ONNX files as trainable modules, and saves modules as ONNX. See docs/reference/onnx.md.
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
  /// The shape, with -1 for each symbolic size. It is absent if the file does not state the rank.
  std::optional<Shape> shape = {};
};

/// Options for load().
struct LoadOptions {
  /// The names of the values to return instead of the graph's own outputs, which cuts the graph at those
  /// values. Model::values() lists the names, and Netron shows them. Nodes that these values do not depend on
  /// are neither checked nor loaded, so Tare need not support them.
  std::vector<std::string> outputs = {};
  /// Set this for a graph that uses `[batch, channels, height, width]`, as PyTorch's exports do. The model
  /// then accepts and returns `[batch, height, width, channels]`, as Tare's image readers and layers do. The
  /// option applies to every floating-point input and output with four or five axes. Internally, the model
  /// keeps the channels last either way.
  bool channels_last = false;
  /// Converts a float16 or bfloat16 graph to float32, including its inputs and outputs. Training requires
  /// this conversion. By default such a graph runs in its own type.
  bool widen = false;
};

/// An imported ONNX graph, which load() returns. It is an ordinary nn::Module, so memory plans and limits,
/// freezing, LoRA, replicas and checkpoints work as they do for your own models.
///
/// Look through `parameters()` before you train. Exporters do not record which weights were frozen, and most
/// do not distinguish a parameter from a fixed table such as a positional encoding.
class TARE_API Model : public nn::Module {
 public:
  /// Runs a graph that has one input and one output.
  Tensor forward(const Tensor& x) const override;
  /// Runs the graph, and returns its outputs under their names. Each input must have the name that the graph
  /// gives it, unless there is only one. int32 and int64 inputs are converted to whichever of the two types
  /// the graph declares. Throws a ShapeError if an input differs from a fixed size in the file.
  Fields forward(const Fields& inputs) const override;

  /// Returns the inputs that the graph reads.
  std::vector<Input> inputs() const;
  /// Returns the names of the outputs.
  std::vector<std::string> outputs() const;
  /// Returns the names that LoadOptions::outputs accepts, in the order in which the graph computes the
  /// values.
  const std::vector<std::string>& values() const;

 private:
  friend Model load(const std::string& path, const LoadOptions& options);
  Model() = default;

  std::shared_ptr<const Program> program_;
};

/// Loads an ONNX file, and puts its weights on default_device(). If the exporter wrote the weights to a
/// second file, keep both files in one folder.
///
/// If the graph needs anything that Tare does not support, a single FileError lists every such op, attribute
/// and type. A FileError is also thrown for a damaged file, and for a file that exceeds the limits in
/// docs/reference/onnx.md.
TARE_API Model load(const std::string& path, const LoadOptions& options = {});

/// Options for save().
struct SaveOptions {
  /// The axes whose size may vary, as a map from an input's name to a map from an axis to a name for its
  /// size. Axes that are given the same name vary together. An unnamed input is called "input". save() throws
  /// a ValueError if the model does not allow one of these axes to vary.
  ///
  /// By default, the first axis of every input varies and is called "batch", and the second axis of each
  /// sequence varies too. Either size stays fixed if the model works only with the example's size. An input
  /// counts as a sequence if it has three axes, is a matrix of integers, or carries lengths.
  std::optional<std::map<std::string, std::map<int, std::string>>> dynamic_axes = {};
};

/// Saves the model's inference pass as an ONNX file, in opset 18 with standard ops only. Only the names,
/// shapes and types of `example` matter; its values are not read. The file is replaced atomically. If the
/// weights exceed 2 GB, they go to a second file, `path + ".data"`.
///
/// If an input carries the lengths of padded sequences, the graph gets an extra int64 input, `NAME_lengths`.
/// A padded output likewise gets an extra output with its lengths, and has zeros in its padding.
///
/// To learn how the model depends on each variable size, save() traces it with about a dozen other sizes,
/// without computing anything. A branch in your code that none of those sizes reaches is not in the file.
///
/// Throws a ValueError that lists any ops that have no ONNX equivalent, with their layers. It also refuses
/// stateful recurrent layers, and a model that reads a tensor's values in `forward()`. See
/// docs/reference/onnx.md.
TARE_API void save(const nn::Layer& model, const Fields& example, const std::string& path,
                   const SaveOptions& options = {});

}  // namespace tare::onnx
