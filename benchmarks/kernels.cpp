// What is smaller than a step: the machine's peak, matrix products beside it, memory-bound kernels beside a
// copy, and a tiny eager op.
#include <fmt/core.h>
#include <tare/tare.h>

#include <cstdlib>
#include <thread>

#include "cli/command_line.h"
#include "cli/json_line.h"
#include "median.h"
#include "timing.h"

using namespace tare;

namespace {

struct Options {
  std::vector<std::string> names;
  std::optional<std::int64_t> seconds, mebibytes;
  bool json = false;
};

/// Sorted.
std::vector<double> seconds_of(const std::function<void()>& work, const Options& options) {
  const Step step{[&] { return work(), synchronize(), 0.0; }, {}};
  warm_up(step);
  std::vector<double> times = time_steps(step, std::chrono::seconds(options.seconds.value_or(1)));
  for (double& time : times) time /= 1e3;
  return times;
}

void report(const std::string& name, double value, const std::string& unit, const Options& options) {
  if (options.json) return cli::print_json({{"name", name}, {"value", value}, {"unit", unit}});
  fmt::print("{:<28} {:9.2f} {}\n", name, value, unit);
}

constexpr int chains = 12, rounds = 4'000'000;

using Narrow [[gnu::vector_size(32)]] = float;
using Wide [[gnu::vector_size(64)]] = float;

/// Independent multiply-adds, in registers.
template <class Lanes>
[[gnu::always_inline]] inline void multiply_and_add() {
  volatile float kept = 1;
  Lanes sums[chains];
  for (Lanes& sum : sums) sum = Lanes{} + kept;
  const Lanes half = Lanes{} + kept / 2;
  for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (Lanes& sum : sums) sum = sum * half + half;
  }
  for (const Lanes& sum : sums) {
    for (std::size_t i = 0; i < sizeof(Lanes) / sizeof(float); ++i) kept = kept + sum[i];
  }
}

[[gnu::target("avx512f")]] void with_avx512() { multiply_and_add<Wide>(); }
void with_avx2() { multiply_and_add<Narrow>(); }

/// The best of many tries, in FLOP/s. On a GPU it is that of a large matrix product.
double peak_of(const Options& options) {
  double flops = 0;
  std::function<void()> work;
  if (default_device().is_cpu()) {
    const char* limit = std::getenv("TARE_SIMD");
    const bool is_wide =
        __builtin_cpu_supports("avx512f") != 0 && (limit == nullptr || limit != std::string("avx2"));
    flops = 2.0 * chains * rounds * (is_wide ? 16 : 8) * thread_count();
    work = [is_wide] {
      std::vector<std::jthread> threads(thread_count());
      for (std::jthread& thread : threads) thread = std::jthread(is_wide ? with_avx512 : with_avx2);
    };
  } else {
    constexpr std::int64_t size = 8192;
    flops = 2.0 * size * size * size;
    work = [x = random_normal({size, size})] { matmul(x, x); };
  }
  return flops / seconds_of(work, options).front();
}

void peak(const Options& options) { report("peak", peak_of(options) / 1e9, "GFLOP/s", options); }

/// The three products of a wide Dense layer, each beside the peak. As for that, the best try counts.
void products(const Options& options) {
  for (const DType dtype : {float32, bfloat16}) {
    const Tensor x = random_normal({2048, 1024}).to(dtype), w = random_normal({2048, 1024}).to(dtype);
    const Tensor dy = random_normal({2048, 2048}).to(dtype);
    const auto compare = [&](const std::string& name, const Tensor& a, const Tensor& b) {
      const double flops = 2.0 * 2048 * 2048 * 1024 / seconds_of([&] { matmul(a, b); }, options).front();
      report(name + "-" + to_string(dtype), 100 * flops / peak_of(options), "% of the peak", options);
    };
    compare("forward", x, transpose(w));
    compare("input-gradient", dy, w);
    compare("weight-gradient", transpose(dy), x);
  }
}

/// The same as peers/torch_eager.cpp.
void eager(const Options& options) {
  constexpr int ops = 300;
  const Tensor x = random_normal({4, 4}).set_requires_grad(), w = random_normal({4, 4}).set_requires_grad();
  const auto work = [&] {
    Tensor y = x;
    for (int i = 0; i < ops / 3; ++i) y = tanh(y * w + x);
    sum(y).backward();
  };
  report("eager", median(seconds_of(work, options)) / ops * 1e6, "us for an op and its gradient", options);
}

/// `passes` counts what a kernel must read and write at least, in tensors of the size of the copy's.
void bandwidth_of(DType dtype, const Options& options) {
  const auto size = static_cast<std::int64_t>(size_of(dtype));
  const std::int64_t rows = options.mebibytes.value_or(256) * 256 / size;
  const Shape shape{rows, 4096};
  const Tensor x = random_normal(shape).to(dtype), y = random_normal(shape).to(dtype);
  const Tensor bias = random_normal({4096}).to(dtype);
  const auto rate = [&](double passes, const std::function<void()>& work) {
    return passes * static_cast<double>(size * shape.elements()) / median(seconds_of(work, options)) / 1e9;
  };
  const std::string suffix = dtype == float32 ? "" : "-" + to_string(dtype);
  const double copy = rate(2, [&] { return x.clone(); });
  report("copy" + suffix, copy, "GB/s", options);
  const auto compare = [&](const std::string& name, double passes, const std::function<void()>& work) {
    report(name + suffix, 100 * rate(passes, work) / copy, "% of that", options);
  };
  // The forward pass, and the gradient of the input.
  const auto both_ways = [&](const Tensor& input, const std::function<Tensor(const Tensor&)>& f) {
    return compile([=, seed = ones(f(input).shape(), like(input))] {
      const Tensor variable = input.detach().set_requires_grad();
      f(variable).backward(seed);
      return variable.grad();
    });
  };
  compare("add", 3, [&] { x + y; });
  compare("cast", dtype == float32 ? 1.5 : 3, [&] { return x.to(dtype == float32 ? bfloat16 : float32); });
  compare("transpose", 2, [&] { return transpose(x).clone(); });
  compare("fused", 3, compile([&] { return relu(x + bias) * y; }));
  compare("fused-sum", 2, compile([&] { return sum(x * y, 0); }));
  compare("row-sum", 1, [&] { sum(x, 1); });
  compare("column-sum", 1, [&] { sum(x, 0); });
  compare("softmax", 2, [&] { softmax(x); });
  compare("softmax-and-gradient", 5, both_ways(x, [](const Tensor& z) { return softmax(z); }));
  const nn::LayerNorm norm;
  const Tensor tokens = reshape(x, {-1, 1024});
  compare("layer-norm", 2, compile([&] { return norm(tokens).detach(); }));
  compare("layer-norm-and-gradient", 5, both_ways(tokens, [&](const Tensor& z) { return norm(z); }));
  const Tensor images = reshape(x, {rows / 16, 32, 32, 64});
  compare("max-pool", 1.25 + 0.25 / static_cast<double>(size), [&] { max_pool2d(images, 2); });
  const Tensor ids = random_integers({tokens.shape()[0]}, 0, tokens.shape()[0]);
  compare("gather", 2, [&] { take(tokens, ids); });
  // The gradient fills a table with zeros, reads the values, and reads and writes the 63% of the table's rows
  // that random ids name.
  compare("gather-and-scatter", 5.26,
          both_ways(tokens, [&](const Tensor& table) { return take(table, ids); }));
  if (dtype != float32) return;
  const nn::Adam adam;
  const Tensor weight = zeros(shape).set_requires_grad();
  // Two passes make the gradient, and seven are the update.
  compare("adam", 9, compile([&] {
            (weight * 2).backward(x);
            adam.step(Tensors{weight});
          }));
}

void bandwidth(const Options& options) {
  bandwidth_of(float32, options);
  if (!default_device().is_cpu()) bandwidth_of(bfloat16, options);
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  cli::CommandLine line("kernels",
                        "Measures the arithmetic peak, products, memory-bound kernels and a tiny eager op.");
  line.positional("parts", options.names, {"peak", "products", "bandwidth", "eager"}, "Default: all");
  line.option("--seconds", options.seconds, 0, "Time spent on each figure (default: 1)");
  line.option("--mebibytes", options.mebibytes, 1, "In a tensor, for the bandwidth (default: 256)");
  line.runtime_options();
  line.flag("--json", options.json, "Print one line of JSON for each figure");
  return line.run(argc, argv, [&] {
    for (const auto& [name, measure] :
         {std::pair("peak", &peak), {"products", &products}, {"bandwidth", &bandwidth}, {"eager", &eager}}) {
      if (options.names.empty() || std::ranges::count(options.names, name) > 0) measure(options);
    }
    return 0;
  });
}
