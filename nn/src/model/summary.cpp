// Module::summary(): a table of each layer's output shape and parameter count.
#include <tare/core/op.h>

#include <ostream>

#include "base/fail.h"
#include "model/state.h"

namespace tare::nn {
namespace {

std::int64_t elements_of(const NamedParameter& named) {
  return named.parameter.is_built() ? named.parameter.shape().elements() : 0;
}

}  // namespace

Summary Module::summary(const Shape& input, DType dtype) const {
  const ShapesOnly shapes_only;
  Shape shape = input;
  if (shape.rank() > 0 && shape[0] == -1) shape[0] = 1;
  return summary(Fields(empty(shape, {dtype})));
}

Summary Module::summary(const Fields& inputs) const {
  Summary summary;
  const CallObserver add_row = [&](ModuleState& module, const Fields& outputs) {
    if (!module.children.empty() && module.parameters.empty()) return;  // A container gets no row.
    summary.rows.push_back({*module.label(), outputs.begin()->tensor.shape()});
    for (const NamedParameter& named : module.parameters) {
      if (!ParameterState::of(named.parameter).is_buffer)
        summary.rows.back().parameters += elements_of(named);
    }
  };
  const ShapesOnly shapes_only;
  const Scoped observing(this_call.observer, &add_row);
  (*this)(inputs.map([&](const Tensor& x) { return empty(x.shape(), {x.dtype(), device_of(*this)}); }));
  for (const NamedParameter& named : parameters()) {
    summary.parameters += elements_of(named);
    summary.parameter_bytes =
        summary.parameter_bytes + Bytes(elements_of(named) * size_of(named.parameter.dtype()));
  }
  return summary;
}

std::ostream& operator<<(std::ostream& out, const Summary& summary) {
  std::size_t layer_width = 5;
  std::size_t output_width = 6;
  for (const Summary::Row& row : summary.rows) {
    layer_width = std::max(layer_width, row.layer.size());
    output_width = std::max(output_width, to_string(row.output).size());
  }
  const auto line = [&](const auto& layer, const auto& output, const auto& parameters) {
    out << text("{:{}}  {:{}}  {:>13}\n", layer, layer_width, output, output_width, parameters);
  };
  line("Layer", "Output", "Parameters");
  for (const Summary::Row& row : summary.rows) line(row.layer, row.output, with_commas(row.parameters));
  return out << text("{} parameters, {}\n", with_commas(summary.parameters), summary.parameter_bytes);
}

}  // namespace tare::nn
