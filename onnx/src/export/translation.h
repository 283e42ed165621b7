// From recordings to a graph. The functions that translate instructions get a Translation that stands at one.
#pragma once

#include <tare/nn/module.h>

#include "export/recording.h"
#include "export/sizes.h"

namespace tare::onnx {

/// An instruction has no ONNX form.
struct NoOnnxForm {
  std::string what;
};

class Translation {
 public:
  Translation(const nn::Module& model, const std::vector<Recording>& recordings);

  /// `inputs` have the names and the symbols. Their sizes are taken from the recordings.
  Graph translate(const std::vector<ValueInfo>& inputs);

  // The instruction, as the first recording has it.
  const Instruction& instruction() const { return recordings_[0].instructions[position_]; }
  int in(std::size_t i) const { return i < instruction().inputs.size() ? instruction().inputs[i] : -1; }
  int out(std::size_t i = 0) const { return instruction().outputs[i]; }
  /// What `function` gives for the instruction in each recording.
  template <class Function>
  auto in_each(const Function& function) const {
    std::vector<std::invoke_result_t<Function, const Instruction&>> all;
    for (const Recording& recording : recordings_) all.push_back(function(recording.instructions[position_]));
    return all;
  }
  Size number(std::size_t i) const;
  /// For what must be an attribute, and so the same at every size.
  template <class T>
  static T fixed(const std::vector<T>& each) {
    if (!is_fixed(each)) throw DependsOnSize{"it uses a size where ONNX needs a constant"};
    return each[0];
  }
  double setting(std::size_t i) const {
    return fixed(in_each([&](const Instruction& each) { return each.numbers[i]; }));
  }
  Size same(std::int64_t number) const { return Size(recordings_.size(), number); }

  DType dtype(int value) const { return recordings_[0].values[value].dtype; }
  int rank(int value) const { return recordings_[0].values[value].shape.rank(); }
  /// Optional operands are absent, or have no elements.
  bool is_given(int value) const { return value >= 0 && recordings_[0].values[value].shape.elements() > 0; }
  Sizes shape(int value) const;

  // The name of a value in the graph, in its own type unless one is given.
  std::string plain(int value, std::optional<DType> type = {});
  /// With its last axis second. A value with fewer than `rank` axes gets more in front first.
  std::string channels_first(int value, int rank, std::optional<DType> type = {});
  bool is_channels_first(int value) const { return names_[value].is_channels_first; }
  /// Its elements, if they follow from the weights alone. Otherwise it is undefined.
  Tensor weights_in(int value) const;
  /// Values that stand for the weights in `value`, under their name.
  std::string initializer(int value, const Tensor& values, const std::string& name = "");

  /// The graph has output `i` as `name`, in `type`.
  void set(const std::string& name, std::optional<DType> type = {}, bool is_channels_first = false,
           std::size_t i = 0);
  std::string reshaped(const std::string& name, const Sizes& from, const Sizes& to);
  std::string cast(const std::string& name, DType from, DType to);

  GraphBuilder graph;
  Formulas formulas{graph};

 private:
  struct Named {
    std::string name = {};
    DType type = float32;
    bool is_channels_first = false;
  };
  struct Weight {
    std::string name;
    bool is_buffer;
    DType dtype;
  };

  const Named& named(int value);
  void offer_sizes(int value, bool is_input);
  const Weight* weight_behind(int value) const;
  void add_outputs();

  const std::vector<Recording>& recordings_;
  std::size_t position_ = 0;
  std::vector<Named> names_;
  std::map<const void*, Weight> weights_;  // By their blocks of memory.
  std::map<std::string, std::string> initializers_;
};

// Each is in a file of its own, and returns false for an instruction that is not one of its own. Ops work in
// the compute type, since runtimes have few kernels for the narrow ones.
bool translate_view(Translation& t);
bool translate_elementwise(Translation& t);
bool translate_op(Translation& t);
bool translate_layer(Translation& t);

}  // namespace tare::onnx
