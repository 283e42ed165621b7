// Trains a small causal Transformer to reverse a sequence, on rows such as "3 1 4 | 4 1 3". The model learns
// to predict each next token, and then answers new questions by greedy decoding. If you pass a path, the
// model is also saved there as ONNX.
#include <tare/tare.h>

#include <iostream>

using namespace tare;

namespace {

constexpr int digits = 10, separator = digits, length = 6, width = 32, heads = 4;

struct Block : nn::Module {
  nn::LayerNorm norm = add("norm", nn::LayerNorm());
  nn::MultiHeadAttention attention = add("attention", nn::MultiHeadAttention(heads, width / heads));
  nn::Sequential mlp = add(
      "mlp", nn::Sequential{nn::LayerNorm(), nn::Dense(2 * width, {.activation = "gelu"}), nn::Dense(width)});

  Tensor forward(const Tensor& x) const override {
    const Tensor h = x + attention(norm(x), {.use_causal_mask = true});
    return h + mlp(h);
  }
};

struct Transformer : nn::Module {
  nn::Embedding tokens = add("tokens", nn::Embedding(digits + 1, width));
  nn::Embedding positions = add("positions", nn::Embedding(2 * length, width));
  nn::Sequential blocks = add("blocks", nn::Sequential{Block(), Block(), nn::LayerNorm()});
  nn::Dense head = add("head", nn::Dense(digits));

  Tensor forward(const Tensor& ids) const override {
    return head(blocks(tokens(ids) + positions(arange(ids.shape()[1], {.device = ids.device()}))));
  }
};

Tensor questions(int count) { return random_integers({count, length}, 0, digits, Device::cpu()); }
Tensor prompts(const Tensor& questions) { return pad(questions, {{0, 0}, {0, 1}}, separator); }

}  // namespace

int main(int argc, char** argv) {
  const Tensor train = questions(2000), answers = flip(train, 1);
  const Tensor inputs = concat({prompts(train), slice(answers, 1, {.stop = -1})}, 1);
  // The question is random and cannot be predicted, so its targets are -1 and the loss ignores them.
  const Tensor targets = pad(answers, {{0, 0}, {length, 0}}, -1);

  const Transformer model;
  const nn::Trainer trainer(model, nn::Adam({.learning_rate = 3e-3}), nn::CrossEntropy({.ignore_class = -1}),
                            {.metrics = {nn::accuracy}});
  trainer.fit(inputs, targets, {.epochs = 5, .validation_split = 0.1});

  if (argc > 1) onnx::save(model, inputs, argv[1]);

  const Tensor test = questions(200);
  Tensor text = prompts(test);
  for (int i = 0; i < length; ++i) {
    const Tensor logits = select(nn::predict(model, text), 1, -1);
    text = concat({text, argmax(logits, -1, {.keepdims = true})}, 1);
  }
  const Tensor reversed = slice(text, 1, {.start = -length});
  std::cout << test[0] << '\n' << reversed[0] << '\n';
  std::cout << "token_accuracy " << mean(reversed == flip(test, 1)).item<double>() << " chance "
            << 1.0 / digits << '\n';
}
