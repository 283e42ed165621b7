// Program, the executable form of a graph, and the passes that build it. load() in model.cpp runs the passes
// in the order in which they are declared here.
#pragma once

#include <tare/nn/module.h>

#include <unordered_map>

#include "ops/call.h"

namespace tare::onnx {

/// A value of the graph. Steps refer to it by its index in Program::slots, and use -1 for an omitted value.
struct Slot {
  enum class Role : std::uint8_t { computed, constant, buffer, parameter };

  bool is_weight() const { return role >= Role::buffer; }

  std::string name;
  const StoredTensor* stored = nullptr;  ///< Set for an initializer.
  Role role = Role::computed;
  bool is_static = false;   ///< The value does not depend on the elements of any input.
  bool is_setting = false;  ///< The value is static, and an op reads its elements on the CPU.
  /// True if the name comes from the source model, and false if Tare derived it from a node that reads the
  /// value.
  bool is_named_by_source = true;
  Value constant = {};
  std::optional<nn::Parameter> parameter = {};
  Order order = {};                  ///< The order in which the parameter stores the initializer's axes.
  nn::ModuleState* layer = nullptr;  ///< The module that holds the parameter.
};

struct Step;
struct Body;

struct Block {
  std::vector<int> inputs, outputs;
  std::vector<Step> steps;
};

struct Step {
  /// A fused implementation. It returns no values if the inputs do not suit it, and `parts` then run instead.
  using Fused = std::function<Values(const Call& call)>;

  Step(const Node* node, const Operator* op);

  bool is_plain(std::string_view type) const { return !fused && node->type == type; }
  int input(std::size_t i) const { return i < inputs.size() ? inputs[i] : -1; }

  const Node* node;
  const Operator* op;
  std::vector<int> inputs = {}, outputs = {};
  std::vector<int> captured = {};  ///< The outside values that `bodies` or `parts` read.
  std::vector<Body> bodies;
  Fused fused = {};
  std::vector<Step> parts;
  std::vector<int> last_uses = {};  ///< The values that no later step reads.
  Label label = nullptr;
};

/// The graph in an attribute of If or Loop.
struct Body {
  std::string_view attribute;
  Block block;
};

inline Step::Step(const Node* node, const Operator* op) : node(node), op(op) {}

struct Program {
  /// Returns the elements of a small constant, or an empty vector for any other slot.
  std::vector<double> numbers_in(int slot) const;

  /// Counts a tensor against the limit on loaded bytes. Call it before reading the tensor. Many tensors can
  /// point to the same bytes in a file, so without a limit a small file could fill the memory.
  void charge(const StoredTensor& tensor);
  /// Returns the type that a stored tensor is loaded as.
  DType type_for(DType stored) const { return widens && size_of(stored) == 2 ? float32 : stored; }

  std::string path;
  File file;
  bool channels_last = false, widens = false;
  std::uint64_t bytes_read = 0;
  std::vector<Slot> slots = {};
  Block main = {};
  /// The graph's inputs, in the order of `main.inputs`. Initializers that are also listed as inputs are
  /// excluded.
  std::vector<const ValueInfo*> inputs = {};
  std::vector<std::string> outputs = {}, values = {};
};

/// Calls `visit` for each step in order. The steps in a step's bodies are visited before the step itself.
template <class Visit>
void for_each_step(std::vector<Step>& steps, const Visit& visit) {
  for (Step& step : steps) {
    for (auto& [attribute, body] : step.bodies) for_each_step(body.steps, visit);
    visit(step);
  }
}

/// Builds the slots and steps that `outputs` need, or that the graph's own outputs need if `outputs` is
/// empty. Throws a FileError for a cycle, or for a value that is undefined or defined twice.
void resolve(Program& program, const std::vector<std::string>& outputs);
void remove_unused_steps(Block& block);
/// Throws a single FileError that lists every unsupported op, attribute and type that the steps use.
void require_supported(Program& program);
/// Decides which initializers are constants, buffers and parameters, and names them.
void classify_initializers(Program& program);
/// Separates the equal weights that an exporter merged, and ties the weights that it duplicated.
void restore_sharing(Program& program);
/// Replaces decomposed attention, norms and activations with Tare's fused ops.
void fuse(Program& program);
/// Gives `model` its layers, parameters and buffers, and reads their values.
void add_weights(Program& program, const nn::Module& model);
/// Labels the steps, and finds the last use of each value.
void schedule(Program& program);

Values run(const Program& program, const Values& inputs, Device device);

}  // namespace tare::onnx
