#include "tare/predict.h"

#include <fmt/core.h>
#include <tare/core/compile.h>
#include <tare/data/npy.h>
#include <tare/onnx/onnx.h>

#include <chrono>

#include "base/fail.h"
#include "cli/command_line.h"
#include "cli/json_line.h"
#include "files/files.h"

namespace tare::tool {
namespace {

/// Converts floating-point arrays to the dtypes that the model declares. NumPy defaults to float64, and has
/// no bfloat16.
Fields in_declared_types(const Fields& arrays, const onnx::Model& model) {
  const std::vector<onnx::Input> declared = model.inputs();
  Fields inputs;
  for (const auto& [name, array] : arrays) {
    const auto input = arrays.size() == 1 && declared.size() == 1
                           ? declared.begin()
                           : std::ranges::find(declared, name, &onnx::Input::name);
    inputs.set(name, input != declared.end() && is_floating(input->dtype) && is_floating(array.dtype())
                         ? array.to(input->dtype)
                         : array);
  }
  return inputs;
}

/// Returns the model's outputs, and the median time in milliseconds of the runs after the first. By default a
/// slow model is timed only once.
std::pair<Fields, double> timed(const onnx::Model& model, const Fields& inputs,
                                std::optional<std::int64_t> runs) {
  const NoGrad no_grad;
  std::vector<std::string> names;
  const auto compiled = compile([&] {
    Tensors outputs;
    names.clear();
    for (const auto& [name, y] : model(inputs)) {
      names.push_back(name);
      outputs.push_back(y);
    }
    return outputs;
  });
  Tensors outputs = compiled();
  std::vector<double> times;
  for (double total = 0; runs ? std::ssize(times) < *runs : times.size() < 9 && total < 1000;
       total += times.back()) {
    outputs.clear();
    const auto start = std::chrono::steady_clock::now();
    outputs = compiled();
    synchronize();
    times.push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times);
  Fields named;
  for (std::size_t i = 0; i < names.size(); ++i) named.set(names[i], outputs[i]);
  return {named, times[times.size() / 2]};
}

}  // namespace

int predict(int argc, char** argv) {
  cli::CommandLine line(
      "tare predict", "Runs an ONNX model on an NPZ file, whose arrays are named after the graph's inputs.");
  std::vector<std::string> operands;
  std::string output;
  std::optional<std::int64_t> runs;
  bool json = false;
  line.positional("operands", operands, {},
                  "MODEL.onnx INPUTS.npz. A model with one input also takes an NPY file");
  line.option("--output", output, "OUT.npz", "Where to save the outputs, under the graph's names (required)");
  line.option("--runs", runs, 1,
              "How many runs to time, after the first (default: up to 9, for about a second)");
  line.flag("--json", json, "Print one line of JSON");
  line.runtime_options();
  return line.run(argc, argv, [&] {
    if (operands.size() != 2)
      fail<ValueError>("expected tare predict MODEL.onnx INPUTS.npz --output OUT.npz");
    if (output.empty()) fail<ValueError>("give --output OUT.npz, the file for the outputs");
    const ReplacementFile never_committed(output);  // Fails now if the output cannot be written.
    const onnx::Model model = onnx::load(operands[0]);
    const Fields arrays =
        operands[1].ends_with(".npy") ? Fields(data::read_npy(operands[1])) : data::read_npz(operands[1]);
    const auto [outputs, median_ms] =
        timed(model, in_declared_types(arrays, model).to(default_device()), runs);
    data::write_npz(output, outputs);
    if (json) {
      cli::print_json({{"median_ms", median_ms}});
    } else {
      fmt::print("Saved {} in {}. A run takes {:.3g} ms\n", to_string(outputs), output, median_ms);
    }
    return 0;
  });
}

}  // namespace tare::tool
