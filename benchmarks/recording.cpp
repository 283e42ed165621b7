// Times what compile() costs: compiling a training step once, and tracing it at every call.
#include <fmt/core.h>
#include <tare/tare.h>

#include <algorithm>
#include <chrono>

#include "cli/command_line.h"

using namespace tare;

namespace {

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double middle_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// The first call, less a later one: passes, preparing kernels and planning.
void measure_compiling(int layers) {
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
    const double first = seconds_of([&] { step(x); });
    seconds.push_back(first - seconds_of([&] { step(x); }));
    ops = step.recordings().at(0).ops;
  }
  fmt::print("compiling {:6} ops: {:7.1f} ms, {:.1f} us for each\n", ops, middle_of(seconds) * 1e3,
             middle_of(seconds) * 1e6 / static_cast<double>(ops));
}

/// A model of the user's own, which a Trainer must therefore trace.
struct Residual : nn::Module {
  explicit Residual(std::int64_t width, int depth) {
    for (int i = 0; i < depth; ++i) {
      blocks.push_back(add(std::to_string(i),
                           nn::Sequential{nn::LayerNorm(), nn::Dense(width, {.activation = nn::relu})}));
    }
  }
  Tensor forward(const Tensor& x) const override {
    Tensor y = x;
    for (const nn::Sequential& block : blocks) y = y + block(y);
    return head(y);
  }

  std::vector<nn::Sequential> blocks;
  nn::Dense head = add("head", nn::Dense(10));
};

/// Two Trainers of one model take turns, and one of them skips the trace.
void measure_tracing(std::int64_t batch_size, std::int64_t width, int depth) {
  const Residual model(width, depth);
  const nn::Adam adam({.learning_rate = 1e-5});
  const nn::Trainer traced(model, adam, nn::cross_entropy),
      untraced(model, adam, nn::cross_entropy, {.compile = {.trace_once = true}});
  const data::Batch batch{random_normal({batch_size, width}), random_integers({batch_size}, 0, 10)};
  std::vector<double> plain, extra;
  for (double spent = 0; spent < 3;) {
    // Each goes first in turn, so that neither gains from the order.
    const bool traces_first = plain.size() % 2 == 0;
    const double first = seconds_of([&] { (traces_first ? traced : untraced).train_on_batch(batch); });
    const double second = seconds_of([&] { (traces_first ? untraced : traced).train_on_batch(batch); });
    plain.push_back(traces_first ? second : first);
    extra.push_back(traces_first ? first - second : second - first);
    spent += 2 * plain.back() + extra.back();
  }
  const std::size_t ops = traced.recordings().at(0).ops;
  fmt::print("tracing   {:6} ops: {:7.3f} ms, {:.2f} us for each, {:.1f}% of a step of {:.2f} ms\n", ops,
             middle_of(extra) * 1e3, middle_of(extra) * 1e6 / static_cast<double>(ops),
             100 * middle_of(extra) / middle_of(plain), middle_of(plain) * 1e3);
}

}  // namespace

int main(int argc, char** argv) {
  cli::CommandLine line("bench_recording",
                        "Times the compiling of ever deeper networks, and the tracing of steps.");
  line.runtime_options();
  return line.run(argc, argv, [] {
    measure_tracing(8, 16, 4);
    measure_tracing(8, 16, 100);
    measure_tracing(256, 384, 4);
    measure_tracing(512, 512, 8);
    for (const int layers : {112, 334, 1112}) measure_compiling(layers);
    return 0;
  });
}
