// load(), and Model's checks and conversions of its inputs and outputs.
#include <tare/onnx/onnx.h>
#include <tare/ops/sequence.h>

#include "base/fail.h"
#include "import/program.h"
#include "model/state.h"
#include "sequence/padding.h"
#include "tensor/tracer.h"

namespace tare::onnx {
namespace {

constexpr std::string_view lengths_suffix = "_lengths";

/// If `name` is a NAME_lengths value that save() added, returns the index of NAME in `names`.
std::optional<std::size_t> sequence_for(const Program& program, const std::vector<std::string>& names,
                                        std::string_view name) {
  if (program.file.producer != "tare" || !name.ends_with(lengths_suffix)) return std::nullopt;
  const auto found = std::ranges::find(names, name.substr(0, name.size() - lengths_suffix.size()));
  return found != names.end() ? std::optional(found - names.begin()) : std::nullopt;
}

Order outer_order(const Program& program, DType dtype, std::size_t rank) {
  const bool is_image = program.channels_last && is_floating(dtype) && (rank == 4 || rank == 5);
  return is_image ? channels_last_order(static_cast<int>(rank)) : plain_order(static_cast<int>(rank));
}

std::string declared_shape(const Program& program, const ValueInfo& input) {
  std::string all;
  for (const int axis : outer_order(program, *dtype_of_code(input.code), input.shape->size())) {
    const Dimension& d = (*input.shape)[axis];
    all += text("{}{}", all.empty() ? "" : ", ",
                d.size >= 0        ? text("{}", d.size)
                : d.symbol.empty() ? "any"
                                   : d.symbol);
  }
  return '[' + all + ']';
}

Value checked_input(const Program& program, const ValueInfo& input, const Tensor& given) {
  const DType dtype = *dtype_of_code(input.code);
  const auto is_integer = [](DType type) { return type == int32 || type == int64; };
  if (given.dtype() != dtype && !(is_integer(given.dtype()) && is_integer(dtype)))
    fail<TypeError>("the input '{}' is {}, but the graph takes {}; convert it with to({})", input.name,
                    given.dtype(), dtype, dtype);
  Value x(given.to(dtype), outer_order(program, dtype, given.rank()));
  const auto fits = [](std::int64_t size, const Dimension& declared) {
    return declared.size < 0 || declared.size == size;
  };
  if (!input.shape || std::ranges::equal(x.shape(), *input.shape, fits)) return x;

  const Shape shape = x.shape();
  std::string_view advice;
  if (shape.rank() > 0 && std::ssize(*input.shape) == shape.rank()) {
    if (std::ranges::equal(shape.slice(1, shape.rank()), std::span(*input.shape).subspan(1), fits)) {
      advice = "; it was exported for one batch size, so export it again with a dynamic batch size";
    } else if (program.channels_last && std::ranges::equal(given.shape(), *input.shape, fits)) {
      advice = "; this graph has its channels last already, so load it without channels_last";
    } else if (!program.channels_last && shape.rank() >= 4 && shape[-1] == (*input.shape)[1].size) {
      advice = "; for images with their channels last, load it with {.channels_last = true}";
    }
  }
  fail<ShapeError>("the input '{}' is {}, but the graph takes {}{}", input.name, given.shape(),
                   declared_shape(program, input), advice);
}

/// Returns the given tensors in the order of the graph's inputs. A NAME_lengths input that was not given is
/// left undefined, and forward() takes it from the sequence.
Tensors by_position(const Program& program, const std::vector<std::string>& names, const Fields& given) {
  std::vector<std::size_t> required;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (program.main.inputs[i] >= 0 && !sequence_for(program, names, names[i])) required.push_back(i);
  }
  Tensors tensors(names.size());
  const auto refuse = [&] {
    std::string list;
    for (const std::string& name : names) list += text("{}'{}'", list.empty() ? "" : ", ", name);
    fail<ValueError>("got the inputs {}, but the graph takes {}", to_string(given),
                     list.empty() ? "none" : list);
  };
  for (const auto& [name, tensor] : given) {
    const std::size_t position = std::ranges::find(names, name) - names.begin();
    if (position == names.size() && (given.size() > 1 || required.size() > 1 || names.empty())) refuse();
    tensors[position < names.size() ? position : required.empty() ? 0 : required[0]] = tensor;
  }
  if (std::ranges::any_of(required, [&](std::size_t i) { return !tensors[i].defined(); })) refuse();
  return tensors;
}

/// For LoadOptions::widen. The tensors themselves are converted as they are read.
void widen_types(Graph& graph) {
  const auto widen = [](std::int64_t& code) {
    code = size_of(dtype_of_code(code).value_or(float32)) == 2 ? code_of(float32) : code;
  };
  for (ValueInfo& input : graph.inputs) widen(input.code);
  for (Node& node : graph.nodes) {
    for (Attribute& attribute : node.attributes) {
      if ((attribute.name == "to" || attribute.name == "dtype") && attribute.type == Attribute::integer)
        widen(attribute.integer_list[0]);
      if (attribute.body != nullptr) widen_types(*attribute.body);
    }
  }
}

}  // namespace

Tensor Model::forward(const Tensor& x) const { return forward(Fields(x)); }

Fields Model::forward(const Fields& inputs) const {
  const Program& program = *program_;
  std::vector<std::string> names;
  for (const ValueInfo* input : program.inputs) names.push_back(input->name);
  Tensors given = by_position(program, names, inputs);
  bool takes_lengths_apart = false, was_padded = false;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::optional<std::size_t> sequence = sequence_for(program, names, names[i]);
    if (!sequence || given[i].defined() || !given[*sequence].defined()) continue;
    Tensor& x = given[*sequence];
    takes_lengths_apart = true;
    was_padded |= x.lengths().defined();
    given[i] = map_samples("lengths", x, lengths_or_full(x).to(x.device()).detach());
    x = with_lengths(x, {});
  }

  Values values(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (program.main.inputs[i] >= 0 && given[i].defined())
      values[i] = checked_input(program, *program.inputs[i], given[i]);
  }
  const Device device = inputs.empty() ? nn::device_of(*this) : inputs.begin()->tensor.device();
  Fields outputs;
  for (std::size_t i = 0; const Value& output : run(program, values, device)) {
    const std::string& name = program.outputs[i++];
    Tensor y = on_device(output, device).in_order(outer_order(program, output.dtype(), output.rank()));
    // A static output is cloned, since it may be a view of a constant.
    y = program.slots[program.main.outputs[i - 1]].is_static ? y.clone() : y.contiguous();
    const auto sequence = takes_lengths_apart ? sequence_for(program, program.outputs, name) : std::nullopt;
    if (!sequence) {
      outputs.set(name, y);
    } else if (const std::string& padded = program.outputs[*sequence]; was_padded) {
      outputs.set(padded, with_lengths(outputs[padded], y));
    }
  }
  return outputs;
}

std::vector<Input> Model::inputs() const {
  std::vector<Input> all;
  for (std::size_t i = 0; i < program_->inputs.size(); ++i) {
    if (program_->main.inputs[i] < 0) continue;
    const ValueInfo& declared = *program_->inputs[i];
    Input& input = all.emplace_back(Input{declared.name, *dtype_of_code(declared.code)});
    if (!declared.shape) continue;
    input.shape.emplace();
    for (const int axis : outer_order(*program_, input.dtype, declared.shape->size()))
      input.shape->push_back(std::max<std::int64_t>((*declared.shape)[axis].size, -1));
  }
  return all;
}

std::vector<std::string> Model::outputs() const { return program_->outputs; }
const std::vector<std::string>& Model::values() const { return program_->values; }

Model load(const std::string& path, const LoadOptions& options) {
  stop_tracing("loads an ONNX model");
  const Scoped eager(this_thread.mode, Mode::eager);
  const auto program =
      std::make_shared<Program>(Program{path, read_onnx(path), options.channels_last, options.widen});
  Model model;
  nn::ModuleState::of(model).learn_type(model);
  if (options.widen) widen_types(program->file.graph);
  resolve(*program, options.outputs);
  require_supported(*program);
  classify_initializers(*program);
  restore_sharing(*program);
  fuse(*program);
  add_weights(*program, model);
  schedule(*program);
  model.describe(text("{} nodes", program->file.graph.nodes.size()));
  model.program_ = program;
  return model;
}

}  // namespace tare::onnx
