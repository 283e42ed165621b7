// Turns initializers into parameters and buffers. A product with a weight matrix becomes a real nn::Dense, so
// that LoRA and quantisation work on it. BatchNormalization becomes an nn::BatchNorm, which follows the
// training mode and freezing.
#include <tare/nn/layers.h>
#include <tare/nn/normalization.h>

#include <set>

#include "base/fail.h"
#include "import/module_tree.h"
#include "import/origins.h"
#include "import/pattern.h"
#include "model/state.h"
#include "tensor/axes.h"

namespace tare::onnx {
namespace {

Shape in_order(const Shape& shape, const Order& order) {
  Shape stored;
  for (const int axis : order) stored.push_back(shape[axis]);
  return stored;
}

nn::Initializer from_file() {
  return [](const Shape& /*shape*/, const TensorOptions& /*options*/) -> Tensor {
    fail<ValueError>("a weight of an ONNX model has no value; load the model again");
  };
}

class WeightBuilder {
 public:
  WeightBuilder(Program& program, const nn::Module& model)
      : program_(program), slots_(program.slots), tree_(model) {}

  void add_batch_norms() {
    const Pattern node("BatchNormalization", {any_value("x"), static_value("weight"), static_value("bias"),
                                              initializer("running_mean"), initializer("running_var")});
    rewrite(program_, node, [&](const Match& match) { return batch_norm(match); });
  }

  void add_dense_layers() {
    for_each_step(program_.main.steps, [&](const Step& step) {
      const Attribute* permutation = step.node->find("perm");
      if (step.is_plain("Transpose") &&
          (permutation == nullptr || permutation->integer_list == Integers{1, 0}))
        transposes_[step.outputs[0]] = step.inputs[0];
      for (std::size_t i = 0; i < step.inputs.size() && !transposes_.contains(step.outputs[0]); ++i) {
        const bool is_matrix = i == 1 && (step.is_plain("MatMul") || step.is_plain("Gemm"));
        if (is_matrix || (step.op != nullptr && step.op->role(i) == 'o')) continue;
        read_otherwise_.try_emplace(
            transposes_.contains(step.inputs[i]) ? transposes_[step.inputs[i]] : step.inputs[i],
            step.outputs[0]);
      }
    });
    const Pattern x = any_value("x"), matrix = static_value("matrix"), bias = initializer("bias");
    const Pattern product = Pattern("MatMul", {x, matrix}) | Pattern("Gemm", {x, matrix});
    rewrite(program_, Pattern("Gemm", {x, matrix, bias}) | (product + bias) | product,
            [&](const Match& match) { return dense(match); });
    remove_unused_steps(program_.main);
  }

  /// Adds the weights that did not become part of a Dense or a BatchNorm.
  void add_other_weights() {
    for_each_step(program_.main.steps, [&](const Step& step) {
      if ((step.is_plain("Conv") || step.is_plain("ConvTranspose")) && slots_[step.inputs[1]].is_weight())
        filters_.insert(step.inputs[1]);
    });
    const auto add_all = [&](const std::vector<int>& used) {
      for (const int slot : used) add_weight(slot);
    };
    for_each_step(program_.main.steps, [&](const Step& step) {
      position_ = std::ranges::max(step.outputs);
      add_all(step.inputs);
      for (const Step& part : step.parts) add_all(part.inputs);
      for (const auto& [attribute, body] : step.bodies) add_all(body.outputs);
    });
    add_all(program_.main.outputs);
    tree_.sort();
  }

 private:
  void read_value(const nn::Parameter& parameter, const StoredTensor& stored, const Order& order) {
    program_.charge(stored);
    const Tensor value =
        nn::new_value(parameter, in_order(stored.shape, order), parameter.dtype(), default_device());
    stored.read_into(Value(value, order).plain());
    nn::adopt(parameter, value);
  }

  DType type_of(int slot) const { return program_.type_for(slots_[slot].stored->dtype()); }
  bool is_weight(int slot, int rank) const {
    return slot >= 0 && slots_[slot].is_weight() && slots_[slot].stored->shape.rank() == rank;
  }

  std::optional<Replacement> batch_norm(const Match& match) {
    const Step& step = *match.steps[0];
    position_ = step.outputs[0];
    const Call settings{*step.node, program_.file.opset, {}, {}};
    const double momentum = settings.real("momentum", 0.9), epsilon = settings.real("epsilon", 1e-5);
    const int mean = match["running_mean"], weight = match["weight"], bias = match["bias"];
    const auto fits = [&](int slot) {
      return is_weight(slot, 1) && slots_[slot].stored->shape == slots_[mean].stored->shape;
    };
    if (!fits(mean) || !fits(match["running_var"]) || !(epsilon > 0 && momentum >= 0 && momentum <= 1))
      return std::nullopt;
    // If the weight and bias are constants or belong to another layer, they are applied after this layer.
    const auto is_own = [&](int slot) {
      return fits(slot) && slots_[slot].role == Slot::Role::parameter && !slots_[slot].parameter;
    };
    const bool is_new_affine = weight != bias && is_own(weight) && is_own(bias);
    const nn::BatchNormOptions options{momentum, epsilon, is_new_affine, is_new_affine,
                                       type_of(is_new_affine ? weight : mean)};
    const auto [known, is_new] =
        norms_.try_emplace({{step.inputs.begin() + 1, step.inputs.end()}, epsilon}, options);
    const bool is_affine = !known->second.parameters().empty();
    if (is_new) add_layer(known->second, *step.node, match, {});
    const auto run = [layer = known->second](const Call& call) -> Values {
      const Order order = channels_last_order(call.inputs[0].rank());
      const Tensor y = layer(call[0].in_order(order));
      return {{call.has(1) ? (y * call.plain(1) + call.plain(2)).to(y.dtype()) : y, order}};
    };
    return Replacement{is_affine ? std::vector{match["x"]} : std::vector{match["x"], weight, bias}, run,
                       false};
  }

  std::optional<Replacement> dense(const Match& given) {
    const Step& product = *given.steps[0];
    position_ = product.outputs[0];
    const Call settings{*product.node, program_.file.opset, {}, {}};
    const bool is_transposed = transposes_.contains(given["matrix"]);
    const int weight = is_transposed ? transposes_[given["matrix"]] : given["matrix"], bias = given["bias"];
    if (!is_weight(weight, 2) || slots_[weight].role != Slot::Role::parameter ||
        given["x"] == given["matrix"] || given["x"] == bias || settings.flag("transA") ||
        settings.real("alpha", 1) != 1 || settings.real("beta", 1) != 1 ||
        (product.input(2) >= 0 && (given.steps.size() > 1 || product.input(2) != bias)))
      return std::nullopt;
    const Order order = settings.flag("transB") != is_transposed ? Order{0, 1} : Order{1, 0};
    const StoredTensor& stored = *slots_[weight].stored;
    const std::int64_t units = stored.shape[order[0]];

    auto known = denses_.find({weight, bias, order[0]});
    if (known == denses_.end()) {
      // If another op, such as an embedding, also reads the matrix, that op owns it. The Dense is then tied
      // to it, and LoRA skips the Dense.
      if (read_otherwise_.contains(weight)) {
        const Scoped earlier(position_, std::min(position_, read_otherwise_[weight]));
        add_weight(weight, order);
      }
      const std::optional<nn::Parameter> tied = slots_[weight].parameter;
      if (tied && slots_[weight].order != order) return std::nullopt;
      if (bias >= 0 && (!is_weight(bias, 1) || slots_[bias].role != Slot::Role::parameter ||
                        slots_[bias].parameter || slots_[bias].stored->shape[0] != units))
        return std::nullopt;
      const nn::Dense layer(units, {.use_bias = bias >= 0, .dtype = type_of(weight), .tied_weight = tied});
      Match match = given;
      match.values.emplace_back("weight", tied ? -1 : weight);
      add_layer(layer, *product.node, match, order);
      known = denses_.emplace(std::tuple(weight, bias, order[0]), layer).first;
    }
    return Replacement{{given["x"]},
                       [layer = known->second](const Call& call) -> Values {
                         const Order axes = call.inputs[0].order_ending_in(-1);
                         return {{layer(call[0].in_order(axes)), axes}};
                       },
                       false};
  }

  /// Adds a layer to the module tree and loads its parameters. `match` maps each parameter's name to a slot.
  /// `order` is the order in which the layer stores a matrix's axes.
  void add_layer(const nn::Module& layer, const Node& node, const Match& match, const Order& order) {
    nn::ModuleState& state = nn::ModuleState::of(layer);
    std::string path = scope_of(node);
    for (const std::string own : {"weight", "bias"}) {
      const std::string name =
          is_weight(match[own], 1) || is_weight(match[own], 2) ? slots_[match[own]].name : "";
      if (!name.ends_with('.' + own) || !slots_[match[own]].is_named_by_source) continue;
      path = name.substr(0, name.size() - own.size() - 1);
      break;
    }
    const auto order_of = [&](const Slot& slot) { return slot.stored->shape.rank() == 2 ? order : Order{0}; };
    for (const auto& [name, parameter] : state.parameters) {
      if (match[name] < 0 || !named_.insert(match[name]).second) continue;
      Slot& slot = slots_[match[name]];
      if (slot.is_named_by_source && slot.name != text("{}.{}", path, name)) {
        // Keep the source model's name as the parameter's primary name.
        const auto [parent, last] = tree_.place_for(slot.name, position_);
        parent->add(last, parameter);
      }
      // Any other reader of a running statistic gets its own copy. Statistics are shared only because an
      // exporter merged equal tensors.
      if (name.starts_with("running")) continue;
      slot.parameter = parameter;
      slot.order = order_of(slot);
      slot.layer = &state;
    }
    tree_.add_layer(path, layer, position_);
    for (const auto& [name, parameter] : state.parameters) {
      if (match[name] >= 0) read_value(parameter, *slots_[match[name]].stored, order_of(slots_[match[name]]));
    }
  }

  void add_weight(int index, const Order& order = {}) {
    if (index < 0 || !slots_[index].is_weight() || slots_[index].parameter) return;
    Slot& slot = slots_[index];
    const int rank = slot.stored->shape.rank();
    const bool is_filter = filters_.contains(index) && rank > 2;
    slot.order = !order.empty() ? order : is_filter ? channels_last_order(rank) : plain_order(rank);
    const nn::ParameterOptions options{
        type_of(index), {}, in_order(slot.stored->shape, slot.order), is_filter};
    const auto [parent, last] = tree_.place_for(slot.name, position_);
    slot.parameter = slot.role == Slot::Role::buffer ? parent->add_buffer(last, from_file(), options)
                                                     : parent->add_parameter(last, from_file(), options);
    slot.layer = &nn::ModuleState::of(*parent);
    read_value(*slot.parameter, *slot.stored, slot.order);
  }

  Program& program_;
  std::vector<Slot>& slots_;
  ModuleTree tree_;
  int position_ = 0;  // The current step's output slot. Slots are numbered in graph order.
  // A layer that the source model calls twice is one layer here too.
  std::map<std::pair<std::vector<int>, double>, nn::BatchNorm> norms_;
  std::map<std::tuple<int, int, int>, nn::Dense> denses_;
  std::unordered_map<int, int> transposes_;
  std::set<int> filters_, named_;
  // Maps a slot to the position of its first reader that is not a matrix product.
  std::unordered_map<int, int> read_otherwise_;
};

}  // namespace

void add_weights(Program& program, const nn::Module& model) {
  WeightBuilder builder(program, model);
  builder.add_batch_norms();
  builder.add_dense_layers();
  builder.add_other_weights();
}

}  // namespace tare::onnx
