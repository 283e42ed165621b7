// save(), which decides which sizes are symbolic and traces the model at several sizes. See Note [Export].
#include <tare/core/precision.h>
#include <tare/onnx/onnx.h>

#include "base/fail.h"
#include "base/owner.h"
#include "export/comparison.h"
#include "export/translation.h"
#include "model/context.h"
#include "model/state.h"
#include "sequence/padding.h"
#include "tensor/tracer.h"

namespace tare::onnx {
namespace {

/// Axes of the inputs whose sizes vary together.
struct Symbol {
  std::string name;
  std::vector<std::pair<std::size_t, int>> places;  ///< An input and its axis.
  /// The size in the example, but at least 2, because an axis of size 1 would broadcast.
  std::int64_t size;
  /// Other sizes at which the model was traced successfully.
  std::vector<std::int64_t> others = {};
};

std::string name_of(const Fields::Field& field, const char* otherwise) {
  return field.name.empty() ? otherwise : field.name;
}

class Exporter {
 public:
  Exporter(const nn::Layer& model, const Fields& example)
      : model_(model), example_(example.begin(), example.end()) {
    if (example.empty()) fail<ValueError>("onnx::save: the example has no inputs");
    nn::for_each_module(
        nn::ModuleState::of(*model), [](const std::string& name, const nn::ModuleState& module) {
          if (module.carried_state != nullptr)
            fail<ValueError>(
                "onnx::save: the layer '{}' is stateful; export a module that accepts the state as an input, "
                "passes it to the layer's run(), and returns the new state",
                name);
        });
  }

  std::vector<Symbol> symbols_for(
      const std::map<std::string, std::map<int, std::string>>& dynamic_axes) const {
    std::vector<Symbol> symbols;
    for (const auto& [name, axes] : dynamic_axes) {
      const auto input =
          std::ranges::find(example_, name, [](const Fields::Field& each) { return name_of(each, "input"); });
      if (input == example_.end())
        fail<ValueError>("onnx::save: dynamic_axes has '{}', which is not an input of the example", name);
      for (const auto& [axis, symbol] : axes) {
        const std::int64_t size = std::max<std::int64_t>(input->tensor.shape()[axis], 2);
        if (symbol.empty())
          fail<ValueError>("onnx::save: axis {} of '{}' needs a name in dynamic_axes", axis, name);
        if (std::ranges::count(symbols, symbol, &Symbol::name) == 0) symbols.push_back({symbol, {}, size});
        std::ranges::find(symbols, symbol, &Symbol::name)
            ->places.emplace_back(input - example_.begin(), axis < 0 ? axis + input->tensor.rank() : axis);
      }
    }
    return symbols;
  }

  /// Translates with the default symbolic axes: the batch size, and the length of each input that looks like
  /// a sequence, as far as the model lets them vary.
  Graph with_usual_symbols() const {
    Symbol batch{
        "batch",
        {},
        std::max<std::int64_t>(example_[0].tensor.rank() > 0 ? example_[0].tensor.shape()[0] : 0, 2)};
    std::map<std::int64_t, Symbol> by_length;
    for (std::size_t i = 0; i < example_.size(); ++i) {
      const Tensor& x = example_[i].tensor;
      if (x.rank() > 0) batch.places.emplace_back(i, 0);
      if (x.rank() == 3 || x.lengths().defined() || (x.rank() == 2 && !is_floating(x.dtype())))
        by_length.try_emplace(x.shape()[1], Symbol{"", {}, std::max<std::int64_t>(x.shape()[1], 2)})
            .first->second.places.emplace_back(i, 1);
    }
    std::vector<Symbol> symbols{batch};
    if (batch.places.empty()) symbols.clear();
    Graph graph;
    try {
      graph = translated(symbols);
    } catch (const DependsOnSize& refusal) {
      if (!refusal.is_refused_by_model) throw;
      graph = translated(symbols = {});  // Use a fixed batch size, which an imported graph may need.
    }
    const auto takes = [&](Symbol more) {
      more.name =
          example_.size() == 1 ? "length" : name_of(example_[more.places[0].first], "input") + "_length";
      symbols.push_back(more);
      try {
        graph = translated(symbols);
        return true;
      } catch (const DependsOnSize&) {
        // The length stays fixed in the file, so runtimes refuse other lengths.
        symbols.pop_back();
        return false;
      }
    };
    for (auto& [length, together] : by_length) {
      std::erase_if(together.places, [&](const auto& place) { return takes({"", {place}, together.size}); });
      if (together.places.size() > 1) takes(together);
    }
    return graph;
  }

  Graph translated(std::vector<Symbol> symbols) const {
    std::vector<Recording> recordings = traces(symbols);
    std::vector<ValueInfo> inputs;
    for (const Fields::Field& field : example_) {
      ValueInfo& input = inputs.emplace_back(
          ValueInfo{name_of(field, "input"), code_of(field.tensor.dtype()), std::vector<Dimension>()});
      for (const std::int64_t size : field.tensor.shape()) input.shape->push_back({size});
    }
    for (const Symbol& symbol : symbols) {
      for (const auto& [input, axis] : symbol.places) (*inputs[input].shape)[axis] = {-1, symbol.name};
    }
    for (std::size_t i = 0; i < example_.size(); ++i) {
      if (!example_[i].tensor.lengths().defined()) continue;
      const std::string name = inputs[i].name + "_lengths";
      if (std::ranges::count(inputs, name, &ValueInfo::name) > 0)
        fail<ValueError>(
            "onnx::save: the name '{}' is reserved for the lengths of '{}'; rename the input that uses it",
            name, inputs[i].name);
      inputs.push_back({name, code_of(int64), std::vector{(*inputs[i].shape)[0]}});
    }
    return Translation(*model_, recordings).translate(inputs);
  }

 private:
  Recording trace(const std::vector<Symbol>& symbols, const std::vector<std::int64_t>& sizes) const {
    std::vector<Shape> shapes;
    for (const Fields::Field& field : example_) shapes.push_back(field.tensor.shape());
    for (std::size_t i = 0; i < symbols.size(); ++i) {
      for (const auto& [input, axis] : symbols[i].places) shapes[input][axis] = sizes[i];
    }
    Tensors inputs;
    {
      const ShapesOnly shapes_only;
      for (std::size_t i = 0; i < shapes.size(); ++i)
        inputs.push_back(empty(shapes[i], {example_[i].tensor.dtype(), nn::device_of(*model_)}));
      for (std::size_t i = 0; i < shapes.size(); ++i) {
        if (example_[i].tensor.lengths().defined())
          inputs.push_back(empty({shapes[i][0]}, {int64, Device::cpu()}));
      }
    }
    nn::ModuleCopies copies;  // Any state that the model keeps from a call must not outlive the trace.
    const Scoped on_copies(nn::this_call.copies, &copies);
    return record(inputs, [&] {
      Fields given, outputs;
      for (std::size_t i = 0, lengths = shapes.size(); i < shapes.size(); ++i)
        given.set(example_[i].name, example_[i].tensor.lengths().defined()
                                        ? padded_to(inputs[i], inputs[lengths++])
                                        : inputs[i]);
      for (const Fields::Field& y : model_(given)) {
        if (std::ranges::any_of(padded_axes(y.tensor), &PaddedAxis::is_count))
          fail<ValueError>(
              "onnx::save: the model returns a selection, such as the result of boolean_mask or nms, which "
              "has no ONNX equivalent");
        outputs.set(name_of(y, "output"), fill_padding(y.tensor));
        if (y.tensor.lengths().defined()) outputs.set(name_of(y, "output") + "_lengths", y.tensor.lengths());
      }
      if (outputs.empty()) fail<ValueError>("onnx::save: the model returns no outputs");
      return outputs;
    });
  }

  /// Traces the model with each symbol varied alone, and then with all of them varied together. Neighbouring
  /// sizes reveal rounding, multiples suit a model that accepts only multiples, and very small and very large
  /// sizes reveal clipping.
  std::vector<Recording> traces(std::vector<Symbol>& symbols) const {
    std::vector<std::int64_t> usual;
    for (const Symbol& symbol : symbols) usual.push_back(symbol.size);
    std::vector<Recording> all;
    std::string failure;
    const auto try_sizes = [&](const std::vector<std::int64_t>& sizes) {
      try {
        all.push_back(trace(symbols, sizes));
      } catch (const RecordingError&) {
        throw;
      } catch (const Error& error) {
        if (symbols.empty()) throw;  // These are the example's own sizes.
        failure = error.what();
        return false;
      }
      if (does_the_same(all.back(), all[0])) return true;
      all.pop_back();
      return false;
    };
    if (!try_sizes(usual)) throw DependsOnSize{failure, true};
    for (std::size_t i = 0; i < symbols.size(); ++i) {
      const std::int64_t n = usual[i];
      for (const std::int64_t size : std::set<std::int64_t>{1, 2, 3, n - 2, n - 1, n + 1, n + 2, n + 3, 2 * n,
                                                            3 * n, 4 * n, 8 * n + 67, 4099}) {
        std::vector<std::int64_t> sizes = usual;
        sizes[i] = size;
        if (size >= 1 && size != n && try_sizes(sizes)) symbols[i].others.push_back(size);
      }
      if (symbols[i].others.size() < 2)
        throw DependsOnSize{text("it fails when '{}' has any other size: {}", symbols[i].name, failure),
                            true};
    }
    for (std::size_t round = 0; round < 3 && symbols.size() > 1; ++round) {
      std::vector<std::int64_t> sizes;
      for (const Symbol& symbol : symbols)
        sizes.push_back(symbol.others[(2 * round + 3 * sizes.size()) % symbol.others.size()]);
      try_sizes(sizes);
    }
    return all;
  }

  const nn::Layer& model_;
  std::vector<Fields::Field> example_;
};

}  // namespace

void save(const nn::Layer& model, const Fields& example, const std::string& path,
          const SaveOptions& options) {
  if (this_thread.replica != nullptr)
    fail<ValueError>("onnx::save: cannot be called inside a replica; call it outside the replicas");
  stop_tracing("saves an ONNX model");
  const Scoped eager(this_thread.mode, Mode::eager);
  const NoGrad no_grad;
  const nn::Training inference(false);
  const PrecisionScope precision(PrecisionPolicy::full);
  const OwnerScope outside_the_limit(memory::Kind::data);
  const nn::Module& module = *model;
  const Exporter exporter(model, example);
  File file{"tare", 18};
  try {
    file.graph = options.dynamic_axes ? exporter.translated(exporter.symbols_for(*options.dynamic_axes))
                                      : exporter.with_usual_symbols();
  } catch (const DependsOnSize& refusal) {
    fail<ValueError>(
        "onnx::save: the model cannot be saved for inputs of any size, because {}. In "
        "SaveOptions::dynamic_axes, name only the axes that can vary",
        refusal.what);
  }
  file.graph.name = nn::short_name(typeid(module));
  write_onnx(file, path);
}

}  // namespace tare::onnx
