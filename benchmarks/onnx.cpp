// Times one job with an ONNX model, for compare_onnx.py: a training step, the same step of our own ResNet-18,
// or a prediction.
#include <tare/tare.h>

#include "cli/command_line.h"
#include "cli/json_line.h"
#include "median.h"
#include "resnet.h"
#include "timing.h"

using namespace tare;

namespace {

Step training(const nn::Layer& model, const Tensor& images) {
  const nn::Trainer trainer(model, nn::SGD({.learning_rate = 1e-3, .momentum = 0.9}), nn::cross_entropy);
  const data::Batch batch{images, random_integers({images.shape()[0]}, 0, 1000)};
  return {[=] { return trainer.train_on_batch(batch)["loss"]; }, {}};
}

Step prediction(const onnx::Model& model, const Fields& inputs) {
  const auto compiled = compile([=] { return model(inputs).begin()->tensor; });
  return {[=] {
            const NoGrad no_grad;
            return flatten(compiled())[0].item<double>();
          },
          {}};
}

}  // namespace

int main(int argc, char** argv) {
  std::string job = "predict", model, arrays;
  std::optional<std::int64_t> seconds = 2;
  cli::CommandLine line("bench_onnx", "Times a training step or a prediction of an ONNX model.");
  line.choice("--job", job, {"predict", "train", "train-own"},
              "train-own runs Tare's ResNet-18 in place of the model");
  line.option("--model", model, "FILE.onnx", "For training, a ResNet-18");
  line.option("--inputs", arrays, "FILE.npz", "A batch, as the graph takes it");
  line.option("--seconds", seconds, 0, "Time spent measuring (default: 2)");
  line.runtime_options();
  return line.run(argc, argv, [&] {
    const Fields inputs = data::read_npz(arrays).to(default_device());
    const Step step = job == "predict" ? prediction(onnx::load(model), inputs)
                      : job == "train"
                          ? training(onnx::load(model), inputs)
                          : training(ResNet18(1000), transpose(inputs, {0, 2, 3, 1}).contiguous());
    warm_up(step);
    cli::print_json({{"median_ms", median(time_steps(step, std::chrono::seconds(*seconds)))},
                     {"peak_bytes", static_cast<std::int64_t>(memory::stats().peak.count())}});
    return 0;
  });
}
