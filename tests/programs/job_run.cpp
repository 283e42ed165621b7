// job_run FOLDER TIMEOUT [kill|stall|leave|signal STEP]: trains under mpirun, with checkpoints and a sharded
// table. The last rank meets that fate after that step.
#include <tare/tare.h>

#include <csignal>
#include <iostream>

using namespace tare;

namespace {

void meet(const std::string& fate) {
  if (fate == "leave") std::exit(0);
  std::raise(fate == "kill" ? SIGKILL : fate == "stall" ? SIGSTOP : SIGTERM);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const std::string& folder = arguments.at(0);
  const distributed::MultiWorkerMirroredStrategy strategy(
      {.timeout = std::chrono::seconds(std::stoi(arguments.at(1)))});
  const Tensor ids = (random_uniform({45, 3}, {.device = Device::cpu()}) * 40).to(int64);
  const Tensor labels = remainder(sum(ids, 1), 4);

  const nn::Sequential model{nn::ShardedEmbeddingBag(40, 6, nn::Combiner::sum, {.dtype = float64}),
                             nn::BatchNorm({.dtype = float64}), nn::Dropout(0.3),
                             nn::Dense(4, {.dtype = float64})};
  const nn::Trainer trainer(model, nn::Adam({.learning_rate = 0.03}), nn::cross_entropy,
                            {.strategy = strategy});
  const auto tempt_fate = [&](nn::Fit& fit) {
    const bool is_last = strategy.rank() == strategy.replicas() - 1;
    if (is_last && arguments.size() > 2 && fit.steps() == std::stoi(arguments.at(3))) meet(arguments[2]);
  };
  const nn::History history =
      trainer.fit(data::from_tensors(ids, labels).shuffle().batch(7),
                  {.epochs = 4,
                   .callbacks = {nn::TensorBoard(folder + "/runs", {.profile_steps = {{2, 3}}}),
                                 {.on_step_end = tempt_fate}},
                   .checkpoints = {.folder = folder + "/checkpoints", .every_steps = 2, .on_signal = true}});
  if (history.ending == nn::Ending::finished) nn::save(model, folder + "/weights.safetensors");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
