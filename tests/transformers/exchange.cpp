// The half of check.py that uses Tare: it runs a model on a batch, trains it, saves it and runs it again.
//
//   transformers_exchange causal_lm|classifier MODEL BATCHES.npz OUT
#include <tare/tare.h>

#include <iostream>

using namespace tare;

namespace {

template <class M>
void exchange(const M& model, const Fields& arrays, const std::string& out) {
  const auto inputs = [&](std::int64_t step) {
    return with_lengths(arrays["ids"][step], arrays["lengths"][step]);
  };
  Fields results{{"before", nn::predict(model, inputs(0))}};
  const nn::Trainer trainer(model, nn::AdamW({.learning_rate = 1e-4, .epsilon = 1e-8, .weight_decay = 0.01}),
                            nn::cross_entropy, {.precision = PrecisionPolicy::full});
  std::vector<double> losses;
  for (std::int64_t step = 0; step < arrays.samples(); ++step)
    losses.push_back(trainer.train_on_batch({inputs(step), arrays["targets"][step]})["loss"]);
  models::save(model, out);
  results.set("losses", Tensor::from(losses)).set("after", nn::predict(model, inputs(0)));
  data::write_npz(out + "/results.npz", results.map([](const Tensor& x) { return with_lengths(x, {}); }));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  const Fields arrays = data::read_npz(words.at(3));
  if (words.at(1) == "causal_lm") {
    exchange(models::causal_lm(words.at(2), {.dropout = 0}).model, arrays, words.at(4));
  } else {
    exchange(models::classifier(words.at(2), {.dropout = 0}).model, arrays, words.at(4));
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
