#include "export/translation.h"

#include <tare/ops/assemble.h>
#include <tare/ops/view.h>

#include "base/fail.h"
#include "dispatch/elementwise.h"
#include "model/state.h"
#include "ops/value.h"
#include "tensor/impl.h"

namespace tare::onnx {
namespace {

Order channels_first_order(int rank) {
  Order order = plain_order(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

Attribute permutation(const Order& order) { return attribute("perm", Integers(order.begin(), order.end())); }

std::string bytes_of(const Tensor& x) {
  std::string bytes(spec_of(x).bytes(), '\0');
  x.copy_to_memory(bytes.data(), bytes.size());
  return bytes;
}

std::int64_t as_integer(double number) {
  return number >= 0x1p63 ? INT64_MAX : static_cast<std::int64_t>(number);
}

bool are_equal(const Tensor& a, const Tensor& b) {
  return a.is(b) || (a.shape() == b.shape() && a.dtype() == b.dtype() && bytes_of(a) == bytes_of(b));
}

}  // namespace

Translation::Translation(const nn::Module& model, const std::vector<Recording>& recordings)
    : recordings_(recordings), names_(recordings[0].values.size()) {
  for (const auto& [name, parameter] : nn::ModuleState::of(model).all_parameters()) {
    const Tensor value = nn::existing_value(parameter);
    if (value.defined())
      weights_.emplace(TensorImpl::of(value).storage.get(),
                       Weight{name, nn::ParameterState::of(parameter).is_buffer, parameter.dtype()});
  }
}

Graph Translation::translate(const std::vector<ValueInfo>& inputs) {
  for (int value = 0; const ValueInfo& input : inputs) {
    graph.graph.inputs.push_back(input);
    names_[value] = {graph.unique(input.name), dtype(value)};
    offer_sizes(value++, true);
  }
  // Each op that has no ONNX equivalent, and the first layer that uses it.
  std::map<std::string, std::string> refused;
  for (position_ = 0; position_ < recordings_[0].instructions.size(); ++position_) {
    const Label layer = instruction().layer;
    graph.enter(layer);
    try {
      if (!translate_view(*this) && !translate_elementwise(*this) && !translate_op(*this) &&
          !translate_layer(*this))
        throw NoOnnxForm{std::string(instruction().name)};
    } catch (const NoOnnxForm& refusal) {
      refused.try_emplace(refusal.what, layer != nullptr ? *layer : "the model");
      for (const int value : instruction().outputs) names_[value] = {graph.unique("refused"), dtype(value)};
    } catch (DependsOnSize& refusal) {
      refusal.what += text(", for {} in {}", instruction().name, layer != nullptr ? *layer : "the model");
      if (refused.empty()) throw;
      break;
    }
    for (const int value : instruction().outputs) offer_sizes(value, false);
  }
  if (!refused.empty()) {
    std::string list;
    for (const auto& [what, layer] : refused) list += text("\n  {}, in {}", what, layer);
    fail<ValueError>("onnx::save: the model uses ops that have no ONNX equivalent:{}", list);
  }
  graph.enter(nullptr);
  add_outputs();
  return graph.finish();
}

void Translation::add_outputs() {
  const Recording& first = recordings_[0];
  std::map<Size, std::string> symbols;
  for (int value = 0; const ValueInfo& input : graph.graph.inputs) {
    for (std::size_t axis = 0; const Size& size : shape(value++))
      symbols.try_emplace(size, (*input.shape)[axis++].symbol);
  }
  Names values;
  for (const int value : first.outputs) values.push_back(plain(value));
  std::map<std::string, std::string> given;
  for (std::size_t i = 0; i < values.size(); ++i) {
    // An output may have the same name as an input, as a recurrent state does. It is then renamed, and the
    // output for its lengths is renamed to match.
    const std::string& wanted = first.output_names[i];
    const std::string sequence = wanted.substr(0, wanted.rfind("_lengths"));
    const bool is_taken = std::ranges::count(graph.graph.inputs, wanted, &ValueInfo::name) > 0;
    const std::string name = given.contains(sequence) ? given[sequence] + "_lengths"
                             : is_taken               ? wanted + "_out"
                                                      : wanted;
    ValueInfo output{given[wanted] = graph.unique(name), code_of(dtype(first.outputs[i])),
                     std::vector<Dimension>()};
    for (const Size& size : shape(first.outputs[i])) {
      const std::string own = text("{}_size_{}", output.name, output.shape->size());
      output.shape->push_back(is_fixed(size) ? Dimension{size[0]}
                                             : Dimension{-1, symbols.try_emplace(size, own).first->second});
    }
    graph.add_output(values[i], output);
  }
}

Size Translation::number(std::size_t i) const {
  return in_each([&](const Instruction& each) { return as_integer(each.numbers[i]); });
}

Sizes Translation::shape(int value) const {
  Sizes sizes(rank(value));
  for (const Recording& recording : recordings_) {
    for (int axis = 0; axis < rank(value); ++axis) sizes[axis].push_back(recording.values[value].shape[axis]);
  }
  return sizes;
}

void Translation::offer_sizes(int value, bool is_input) {
  const Named& own = names_[value];
  const Order order = own.is_channels_first ? channels_first_order(rank(value)) : plain_order(rank(value));
  const Sizes sizes = shape(value);
  for (int axis = 0; axis < rank(value) && !own.name.empty(); ++axis)
    formulas.offer(sizes[order[axis]], own.name, axis, is_input);
}

Tensor Translation::weights_in(int value) const {
  const RecordedValue& own = recordings_[0].values[value];
  if (own.constant.defined()) {
    for (const Recording& other : recordings_) {
      if (!are_equal(own.constant, other.values[value].constant))
        throw DependsOnSize{"it builds a tensor from C++ values that depend on the input sizes"};
    }
    return own.constant;
  }
  if (own.producer < 0) return {};
  const Instruction& from = recordings_[0].instructions[own.producer];
  for (const Recording& other : recordings_) {
    if (other.values[value].shape != own.shape || other.instructions[own.producer].numbers != from.numbers)
      return {};
  }
  if (const auto* fill = dynamic_cast<const Elementwise*>(from.op.get());
      fill != nullptr && from.inputs.empty())
    return fill->op == "fill" && fill->constants[0]->as<double>() == 0 ? zeros(own.shape, {own.dtype})
                                                                       : Tensor();
  if (!std::set<std::string_view>{"reshape", "transpose", "slice", "select", "concat", "to"}.contains(
          from.name))
    return {};
  Tensors x;
  for (const int input : from.inputs) {
    if (!x.emplace_back(weights_in(input)).defined()) return {};
  }
  Integers n;
  std::ranges::transform(from.numbers, std::back_inserter(n), as_integer);
  if (from.name == "reshape" || from.name == "to") return reshape(x[0], own.shape).to(own.dtype);
  if (from.name == "transpose") return transpose(x[0], {n.begin(), n.end()});
  const int axis = static_cast<int>(n[0]);
  if (from.name == "slice") return slice(x[0], axis, {n[1], n[2], n[3]});
  return from.name == "select" ? select(x[0], axis, n[1]) : concat(x, axis);
}

const Translation::Weight* Translation::weight_behind(int value) const {
  const RecordedValue& own = recordings_[0].values[value];
  if (own.constant.defined()) {
    const auto found = weights_.find(TensorImpl::of(own.constant).storage.get());
    return found != weights_.end() ? &found->second : nullptr;
  }
  const std::vector<int>& inputs = recordings_[0].instructions[own.producer].inputs;
  return inputs.empty() ? nullptr : weight_behind(inputs[0]);
}

std::string Translation::initializer(int value, const Tensor& values, const std::string& name) {
  const Weight* weight = weight_behind(value);
  // A weight that Tare keeps in 16 bits converts to float32 exactly.
  const Tensor wide = weight != nullptr && size_of(values.dtype()) == 2 ? values.to(weight->dtype) : values;
  const TensorSpec& spec = spec_of(values);
  const bool is_view = weights_.contains(TensorImpl::of(values).storage.get());
  std::string fresh;
  std::string& known = is_view ? initializers_[text("{} {} {} {} {}", weight->name, spec.dtype, spec.shape,
                                                    spec.strides, spec.offset)]
                               : fresh;
  const std::string base = weight != nullptr       ? weight->name
                           : graph.scope().empty() ? "constant"
                                                   : graph.scope() + ".constant";
  const std::string wanted = name.empty() ? base : base.substr(0, base.rfind('.') + 1) + name;
  if (known.empty()) known = graph.initializer(wanted, wide, weight == nullptr || weight->is_buffer);
  return known;
}

const Translation::Named& Translation::named(int value) {
  Named& own = names_[value];
  if (!own.name.empty()) return own;
  if (!recordings_[0].values[value].constant.defined())
    throw NoOnnxForm{text("an intermediate result of {}",
                          recordings_[0].instructions[recordings_[0].values[value].producer].name)};
  const Tensor values = weights_in(value);
  const Weight* weight = weight_behind(value);
  const bool is_small = weight == nullptr && values.elements() <= 16;
  return own = {is_small ? graph.constant(values) : initializer(value, values),
                weight != nullptr && size_of(values.dtype()) == 2 ? weight->dtype : values.dtype()};
}

std::string Translation::cast(const std::string& name, DType from, DType to) {
  return from == to ? name : graph.node("Cast", {name}, {attribute("to", code_of(to))});
}

std::string Translation::plain(int value, std::optional<DType> type) {
  const Named& own = named(value);
  const std::string name = own.is_channels_first ? graph.node("Transpose", {own.name},
                                                              {permutation(channels_last_order(rank(value)))})
                                                 : own.name;
  return cast(name, own.type, type.value_or(dtype(value)));
}

std::string Translation::channels_first(int value, int rank, std::optional<DType> type) {
  const Named& own = named(value);
  if (own.is_channels_first && this->rank(value) == rank)
    return cast(own.name, own.type, type.value_or(dtype(value)));
  std::string name = plain(value, type);
  if (this->rank(value) == 0 || rank < 3) return name;
  if (this->rank(value) == 1) {
    const Order later = plain_order(rank - 1);
    return graph.node("Unsqueeze", {name, graph.list({later.begin() + 1, later.end()})});
  }
  const Order missing = plain_order(rank - this->rank(value));
  const std::string whole =
      missing.empty() ? name : graph.node("Unsqueeze", {name, graph.list({missing.begin(), missing.end()})});
  return graph.node("Transpose", {whole}, {permutation(channels_first_order(rank))});
}

void Translation::set(const std::string& name, std::optional<DType> type, bool is_channels_first,
                      std::size_t i) {
  const DType own = dtype(out(i));
  names_[out(i)] = {cast(name, type.value_or(own), own), own, is_channels_first && rank(out(i)) > 2};
}

// In a Reshape, 0 copies the input's size on that axis and -1 is inferred. Using both makes most shapes
// constant.
std::string Translation::reshaped(const std::string& name, const Sizes& from, const Sizes& to) {
  if (from == to) return name;
  if (std::ranges::count(to, same(0)) > 0)
    return graph.node("Reshape", {name, formulas.list(to)}, {attribute("allowzero", 1)});
  Sizes given = to;
  for (std::size_t axis = 0; axis < std::min(from.size(), to.size()); ++axis) {
    if (!is_fixed(to[axis]) && to[axis] == from[axis]) given[axis] = same(0);
  }
  const auto last =
      std::find_if(given.rbegin(), given.rend(), [](const Size& size) { return !is_fixed(size); });
  if (last != given.rend()) *last = same(-1);
  return graph.node("Reshape", {name, formulas.list(given)});
}

}  // namespace tare::onnx
