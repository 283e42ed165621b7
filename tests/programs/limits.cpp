// Jobs whose outcome depends on the whole process. test_limits.py runs each in one of its own.
#include <sys/wait.h>
#include <tare/tare.h>
#include <unistd.h>

#include <iostream>
#include <map>

using namespace tare;

namespace {

void predict_in_a_child(const std::string& /*path*/) {
  const nn::Dense model(512, {.kernel_initializer = nn::constant(1)});
  const nn::Trainer mirrored(model, nn::SGD(), nn::mse,
                             {.strategy = distributed::MirroredStrategy({.replicas = 2})});
  const auto predict = [&] {
    const Tensor x = ones({512, 512});
    std::cout << mean(nn::predict(model, x) + mirrored.predict(x)).item<double>() << '\n' << std::flush;
  };
  predict();
  if (const pid_t child = fork(); child != 0) waitpid(child, nullptr, 0);
  predict();
}

void allocate(const std::string& /*path*/) {
  std::cout << sum(ones({300, 1 << 20})).item<std::int64_t>() << '\n';
}

nn::Embedding large_table() { return {37632, 1024}; }  // 147 MiB

void save_table(const std::string& path) {
  const nn::Embedding table = large_table();
  table(zeros({1}, {int64}));
  nn::save(table, path);
}

/// Into a new table, and then over its values.
void load_table(const std::string& path) {
  memory::set_limit(160_MiB);
  const nn::Embedding table = large_table();
  nn::load(table, path);
  nn::load(table, path);
}

struct Unrolled : nn::Module {
  nn::Dense cell = add("cell", nn::Dense(4, {.activation = nn::tanh}));
  Tensor forward(const Tensor& x) const override {
    Tensor state = select(x, 1, 0);
    for (std::int64_t t = 1; t < x.shape()[1]; ++t) state = cell(state + select(x, 1, t));
    return state;
  }
};

void train_on_many_lengths(const std::string& /*path*/) {
  memory::set_limit(16_MiB);
  const nn::Trainer trainer(Unrolled(), nn::SGD(), nn::mse);
  for (std::int64_t length = 484; length < 516; ++length)
    trainer.train_on_batch({ones({2, length, 4}), ones({2, 4})});
}

void read_many_files(const std::string& pattern) {
  std::int64_t total = 0;
  for (const data::Batch& batch : data::from_npy(pattern).shuffle().batch(1000))
    total += sum(Tensor(batch.inputs)).item<std::int64_t>();
  std::cout << total << '\n';
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::map<std::string, void (*)(const std::string&)> jobs = {
      {"nothing", [](const std::string&) { ones({1}); }},
      {"fork", predict_in_a_child},
      {"allocate", allocate},
      {"save", save_table},
      {"load", load_table},
      {"lengths", train_on_many_lengths},
      {"files", read_many_files}};
  jobs.at(argv[1])(argv[2]);
}
