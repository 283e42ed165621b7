// Tare's half of check.py.
//
//   onnx_exchange zoo FOLDER                 exports each model of the zoo, with inputs and outputs at other
//   sizes onnx_exchange step MODEL IN.npz OUT.npz  the gradients of one training step, and the buffers after
//   it
#include <iostream>

#include "onnx/zoo.h"

using namespace tare;

namespace {

/// As a graph has them: lengths are arrays of their own, and padding is zeros.
Fields as_arrays(const Fields& fields, const std::string& unnamed) {
  Fields arrays;
  for (const auto& [given, x] : fields) {
    const std::string name = given.empty() ? unnamed : given;
    arrays.set(name, x.lengths().defined() ? with_lengths(x, x.lengths()) : x);
    if (x.lengths().defined()) arrays.set(name + "_lengths", x.lengths());
  }
  return arrays;
}

void export_zoo(const std::string& folder) {
  for (const test::Exportable& entry : test::zoo()) {
    const nn::Layer model = test::used_model(entry);
    const std::string stem = folder + '/' + entry.name;
    onnx::save(model, entry.inputs(2, 8), stem + ".onnx", entry.options);
    const NoGrad no_grad;
    for (const auto& [batch, length] : {std::pair(1, 4), {5, 13}, {3, 22}}) {
      const Fields inputs = entry.inputs(batch, length);
      data::write_npz(stem + '.' + std::to_string(batch) + ".in.npz", as_arrays(inputs, "input"));
      data::write_npz(stem + '.' + std::to_string(batch) + ".out.npz", as_arrays(model(inputs), "output"));
    }
  }
}

void take_step(const std::string& path, const std::string& batch, const std::string& output) {
  const onnx::Model model = onnx::load(path);
  const Fields arrays = data::read_npz(batch).to(default_device());
  const nn::Training training;
  mean(cross_entropy(model(arrays["x"]), arrays["labels"])).backward();
  Fields results;
  for (const auto& [name, parameter] : model.parameters()) {
    const Tensor gradient = parameter.value().grad();
    results.set(name, gradient.rank() == 4 ? transpose(gradient, {0, 3, 1, 2}) : gradient);
  }
  for (const auto& [name, buffer] : model.buffers()) results.set(name, buffer.value());
  data::write_npz(output, results);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const PrecisionScope exact(PrecisionPolicy::full);
  words.at(0) == "zoo" ? export_zoo(words.at(1)) : take_step(words.at(1), words.at(2), words.at(3));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
