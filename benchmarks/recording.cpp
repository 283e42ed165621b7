// Times the first call of a compiled training step, less a later one: recording, passes, preparing and
// planning.
#include <fmt/core.h>
#include <tare/tare.h>

#include <algorithm>
#include <chrono>

#include "cli/command_line.h"

using namespace tare;

namespace {

void measure(int layers) {
  nn::Sequential model;
  for (int i = 0; i < layers; ++i) model.add(nn::Dense(8 + 8 * (i * 7 % 5), {.activation = nn::tanh}));
  const nn::Adam adam;
  const auto train = [&](const Tensor& x) {
    sum(model(x)).backward();
    adam.step(model);
  };
  const Tensor x = random_normal({32, 8});
  train(x);  // Makes the parameters and the optimizer's state.

  std::vector<double> seconds;
  std::size_t ops = 0;
  for (int round = 0; round < 5; ++round) {
    const auto step = compile(train);
    const auto timed = [&] {
      const auto start = std::chrono::steady_clock::now();
      step(x);
      synchronize();
      return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    const double first = timed();
    seconds.push_back(first - timed());
    ops = step.recordings().at(0).ops;
  }
  std::ranges::sort(seconds);
  fmt::print("{:6} ops: {:7.1f} ms, {:.1f} us for each\n", ops, seconds[2] * 1e3,
             seconds[2] * 1e6 / static_cast<double>(ops));
}

}  // namespace

int main(int argc, char** argv) {
  cli::CommandLine line("bench_recording", "Times the recording and planning of ever deeper networks.");
  line.runtime_options();
  return line.run(argc, argv, [] {
    for (const int layers : {112, 334, 1112}) measure(layers);
    return 0;
  });
}
