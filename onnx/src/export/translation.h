// Translates recordings into a graph. A Translation steps through the instructions, and the translate_*()
// functions read the current instruction from it.
#pragma once

#include <tare/nn/module.h>

#include "export/recording.h"
#include "export/sizes.h"

namespace tare::onnx {

/// Thrown for an instruction that has no ONNX equivalent.
struct NoOnnxForm {
  std::string what;
};

class Translation {
 public:
  Translation(const nn::Module& model, const std::vector<Recording>& recordings);

  /// Returns the graph. `inputs` supplies the names and symbols, and the recordings supply the sizes.
  Graph translate(const std::vector<ValueInfo>& inputs);

  // The current instruction and its operands, in the first recording.
  const Instruction& instruction() const { return recordings_[0].instructions[position_]; }
  int in(std::size_t i) const { return i < instruction().inputs.size() ? instruction().inputs[i] : -1; }
  int out(std::size_t i = 0) const { return instruction().outputs[i]; }
  /// Applies `function` to the current instruction in each recording, and returns the results.
  template <class Function>
  auto in_each(const Function& function) const {
    std::vector<std::invoke_result_t<Function, const Instruction&>> all;
    for (const Recording& recording : recordings_) all.push_back(function(recording.instructions[position_]));
    return all;
  }
  Size number(std::size_t i) const;
  /// Returns a value that must be the same in every recording, such as an attribute, or throws DependsOnSize.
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
  /// Returns whether an optional operand was supplied. An omitted operand is -1 or has no elements.
  bool is_given(int value) const { return value >= 0 && recordings_[0].values[value].shape.elements() > 0; }
  Sizes shape(int value) const;

  // plain() and channels_first() return the name of a value in the graph, cast to `type` if that is given.
  std::string plain(int value, std::optional<DType> type = {});
  /// Moves the value's last axis to position 1. A value with fewer than `rank` axes first gets leading axes.
  std::string channels_first(int value, int rank, std::optional<DType> type = {});
  bool is_channels_first(int value) const { return names_[value].is_channels_first; }
  /// Returns a value's elements if they depend only on weights and constants, or else an undefined tensor.
  Tensor weights_in(int value) const;
  /// Adds `values` as an initializer, named after the weight that `value` derives from. A non-empty `name`
  /// replaces the last component of that weight's name.
  std::string initializer(int value, const Tensor& values, const std::string& name = "");

  /// Records that the graph value `name`, of type `type`, is output `i` of the current instruction.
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
  std::map<const void*, Weight> weights_;  // Keyed by the address of the weight's storage.
  std::map<std::string, std::string> initializers_;
};

// Each function has its own source file, and returns false for an instruction that it does not handle. The
// nodes work in the compute type, because runtimes have few kernels for 16-bit types.
bool translate_view(Translation& t);
bool translate_elementwise(Translation& t);
bool translate_op(Translation& t);
bool translate_layer(Translation& t);

}  // namespace tare::onnx
