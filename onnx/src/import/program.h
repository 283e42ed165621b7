// A graph in the form in which it runs, and the stages that make that. load() in model.cpp calls them in
// order.
#pragma once

#include <tare/nn/module.h>

#include <unordered_map>

#include "ops/call.h"

namespace tare::onnx {

/// A value of the graph. Steps refer to it by its position in Program::slots, and to an absent one by -1.
struct Slot {
  enum class Role : std::uint8_t { computed, constant, buffer, parameter };

  bool is_weight() const { return role >= Role::buffer; }

  std::string name;
  const StoredTensor* stored = nullptr;  ///< Of an initializer.
  Role role = Role::computed;
  bool is_static = false;   ///< It does not depend on the elements of any input.
  bool is_setting = false;  ///< It is static, and an op needs its elements on the host.
  bool is_named_by_source =
      true;  ///< Its name is that in the source model, and not one made from its reader's.
  Value constant = {};
  std::optional<nn::Parameter> parameter = {};
  Order order = {};                  ///< In which the parameter has the axes of the initializer.
  nn::ModuleState* layer = nullptr;  ///< The one that holds the parameter.
};

struct Step;
struct Body;

struct Block {
  std::vector<int> inputs, outputs;
  std::vector<Step> steps;
};

struct Step {
  /// It gives nothing if its inputs turn out not to suit it, and the `parts` then run instead.
  using Fused = std::function<Values(const Call& call)>;

  Step(const Node* node, const Operator* op);

  bool is_plain(std::string_view type) const { return !fused && node->type == type; }
  int input(std::size_t i) const { return i < inputs.size() ? inputs[i] : -1; }

  const Node* node;
  const Operator* op;
  std::vector<int> inputs = {}, outputs = {};
  std::vector<int> captured = {};  ///< What its bodies or its parts read from outside them.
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
  /// The elements of a small constant, or none.
  std::vector<double> numbers_in(int slot) const;

  /// Before a tensor is read. Many may point to the same bytes, but not so many that a small file fills the
  /// memory.
  void charge(const StoredTensor& tensor);
  /// The type in which a tensor of the file is kept.
  DType type_for(DType stored) const { return widens && size_of(stored) == 2 ? float32 : stored; }

  std::string path;
  File file;
  bool channels_last = false, widens = false;
  std::uint64_t bytes_read = 0;
  std::vector<Slot> slots = {};
  Block main = {};
  /// As `main` has them. An initializer that is also listed as an input is not among these.
  std::vector<const ValueInfo*> inputs = {};
  std::vector<std::string> outputs = {}, values = {};
};

/// Calls `visit` for each step in order, and before that for those of its bodies.
template <class Visit>
void for_each_step(std::vector<Step>& steps, const Visit& visit) {
  for (Step& step : steps) {
    for (auto& [attribute, body] : step.bodies) for_each_step(body.steps, visit);
    visit(step);
  }
}

/// Makes the slots and the steps for these outputs, or for the graph's own. It refuses a graph that is not
/// whole.
void resolve(Program& program, const std::vector<std::string>& outputs);
void remove_unused_steps(Block& block);
/// Throws one FileError for all that the steps need and the table lacks.
void require_supported(Program& program);
/// Decides which initializers are constants, buffers and parameters, and names them.
void classify_initializers(Program& program);
/// Undoes what exporters do to weights that are equal, and to those that are tied.
void restore_sharing(Program& program);
/// Puts our fused ops in the place of the nodes that exporters make of them.
void fuse(Program& program);
/// Gives `model` its layers, parameters and buffers, and reads their values.
void add_weights(Program& program, const nn::Module& model);
/// The last stage before run().
void schedule(Program& program);

Values run(const Program& program, const Values& inputs, Device device);

}  // namespace tare::onnx
