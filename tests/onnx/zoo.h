// Models to export, each with inputs of any batch size and length. The tests import them again, and
// tests/onnxruntime gives them to ONNX's checker and to ONNX Runtime.
#pragma once

#include <tare/tare.h>

#include <cmath>

#include "seq2seq/model.h"

namespace tare::test {

struct Exportable {
  std::string name;
  std::function<nn::Layer()> make;
  std::function<Fields(std::int64_t batch, std::int64_t length)> inputs;
  onnx::SaveOptions options = {};
};

/// A model whose forward pass is any function, which may call the given layers.
struct Composed : nn::Module {
  using Forward = std::function<Fields(const std::vector<nn::Layer>& layers, const Fields& inputs)>;
  Composed(std::vector<nn::Layer> given, Forward code) : layers(std::move(given)), code(std::move(code)) {
    for (std::size_t i = 0; i < layers.size(); ++i) add_child(std::to_string(i), *layers[i]);
  }
  Fields forward(const Fields& inputs) const override { return code(layers, inputs); }

  std::vector<nn::Layer> layers;
  Forward code;
};

struct Seq2SeqEncoder : seq2seq::Model {
  explicit Seq2SeqEncoder(nn::Recurrent::Cell cell) : seq2seq::Model({cell, 16, 20, 20}) {}
  Fields forward(const Fields& inputs) const override { return encode(inputs); }
};

/// The model of examples/transformer.cpp, with more positions.
struct SmallTransformer : nn::Module {
  nn::Embedding tokens = add("tokens", nn::Embedding(20, 16)),
                positions = add("positions", nn::Embedding(64, 16));
  nn::LayerNorm norm = add("norm", nn::LayerNorm());
  nn::MultiHeadAttention attention =
      add("attention", nn::MultiHeadAttention(4, 4, {.num_key_value_heads = 2}));
  nn::Sequential mlp =
      add("mlp", nn::Sequential{nn::RMSNorm(), nn::Dense(32, {.activation = "gelu"}), nn::Dense(16)});
  nn::Dense head = add("head", nn::Dense(20, {.tied_weight = tokens.weight()}));

  Tensor forward(const Tensor& ids) const override {
    const Tensor x = tokens(ids) + positions(arange(ids.shape()[1], {.device = ids.device()}));
    const Tensor h = x + attention(norm(x), {.use_causal_mask = true});
    return head(h + mlp(h));
  }
};

inline Tensor some_lengths(std::int64_t batch, std::int64_t length) {
  return maximum(length - 3 * arange(batch, {.device = Device::cpu()}), 1);
}

inline std::vector<Exportable> zoo() {
  using Cell = nn::Recurrent::Cell;
  using Layers = const std::vector<nn::Layer>&;
  using Size = std::int64_t;
  const auto ids = [](Size batch, Size length) -> Fields { return random_integers({batch, length}, 1, 20); };
  const auto padded_ids = [=](Size batch, Size length) -> Fields {
    return with_lengths(ids(batch, length), some_lengths(batch, length));
  };
  const auto steps = [](Size batch, Size length) -> Fields { return random_normal({batch, length, 4}); };
  const auto padded_steps = [=](Size batch, Size length) -> Fields {
    return with_lengths(steps(batch, length), some_lengths(batch, length));
  };
  const auto images = [](Size batch, Size length) -> Fields {
    return random_normal({batch, length, length + 3, 4});
  };
  const auto function = [](Fields (*code)(const Tensor& x)) {
    return
        [=] { return nn::Layer(Composed({}, [=](Layers /*layers*/, const Fields& x) { return code(x); })); };
  };
  const onnx::SaveOptions any_size{{{{"input", {{0, "batch"}, {1, "height"}, {2, "width"}}}}}};
  return {
      {"mnist",
       [] {
         return nn::Sequential{nn::Conv2D(32, 3, {.activation = nn::relu}),
                               nn::MaxPool2D(2),
                               nn::Conv2D(64, 3, {.activation = nn::relu}),
                               nn::MaxPool2D(2),
                               nn::Flatten(),
                               nn::Dropout(0.5),
                               nn::Dense(10)};
       },
       [](Size batch, Size /*length*/) -> Fields { return random_uniform({batch, 28, 28, 1}); }},
      {"gru_encoder", [] { return Seq2SeqEncoder(Cell::gru); }, padded_ids},
      {"lstm_encoder", [] { return Seq2SeqEncoder(Cell::lstm); }, padded_ids},
      {"seq2seq", [] { return seq2seq::Model({Cell::lstm, 16, 20, 20}); },
       [=](Size batch, Size length) {
         return Fields{{"source", padded_ids(batch, length)}, {"so_far", padded_ids(batch, 2 * length - 3)}};
       }},
      {"transformer", [] { return SmallTransformer(); }, ids},
      {"padded_transformer", [] { return SmallTransformer(); }, padded_ids},
      {"masked_text",
       [] {
         return nn::Sequential{nn::Embedding(20, 8, {.mask_zero = true}), nn::GRU(6, {.use_bias = false}),
                               nn::Dense(3, {.activation = nn::softmax})};
       },
       [=](Size batch, Size length) -> Fields { return with_lengths(padded_ids(batch, length), {}); }},
      {"padded_conv1d",
       [] {
         return nn::Sequential{nn::Conv1D(6, 3, {.strides = 2, .padding = Padding::same}),
                               nn::BatchNorm(),
                               nn::elu,
                               nn::MaxPool1D(2, {.padding = Padding::same}),
                               nn::Conv1D(5, 2, {.padding = Padding::causal, .dilation_rate = 2}),
                               nn::GroupNorm(1),
                               nn::GlobalAveragePool()};
       },
       padded_steps,
       {{{{"input", {{0, "batch"}, {1, "time"}}}}}}},
      {"conv1d",
       [] {
         return nn::Sequential{nn::Conv1D(6, 3, {.strides = 2, .padding = Padding::same}),
                               nn::AveragePool1D(2),
                               nn::UpSampling1D(2),
                               nn::Conv1DTranspose(3, 3, {.strides = 2}),
                               nn::PReLU(),
                               nn::LSTM(4, {.return_sequences = true})};
       },
       steps},
      {"any_image",
       [] {
         return nn::Sequential{nn::Conv2D(8, 3, {.strides = 2, .padding = Padding::same}),
                               nn::BatchNorm(),
                               nn::hard_swish,
                               nn::Conv2D(8, 3, {.padding = 1, .groups = 8}),
                               nn::GroupNorm(2),
                               nn::silu,
                               nn::Conv2D(6, 1),
                               nn::UpSampling2D(2),
                               nn::Conv2DTranspose(3, 3, {.strides = 2, .padding = Padding::same}),
                               nn::AveragePool2D(3, {.strides = 2, .padding = 1}),
                               nn::softmax};
       },
       images, any_size},
      {"resizing", function([](const Tensor& x) {
         const auto to = [&](const InterpolateOptions& options) { return interpolate(x, {5, 7}, options); };
         return Fields{{"nearest", to({})},
                       {"linear", to({Interpolation::bilinear})},
                       {"corners", to({Interpolation::bilinear, true})},
                       {"cubic", to({Interpolation::bicubic})},
                       {"smooth", to({Interpolation::bilinear, false, true})},
                       {"mean", adaptive_average_pool(x, {1, 1})}};
       }),
       images, any_size},
      {"volumes", [] { return nn::Sequential{nn::Conv3D(3, 2), nn::MaxPool3D(2), nn::GlobalMaxPool()}; },
       [](Size batch, Size /*length*/) -> Fields { return random_normal({batch, 5, 6, 7, 2}); }},
      {"sizes", function([](const Tensor& x) {
         const Size batch = x.shape()[0], length = x.shape()[1];
         return Fields{{"scaled", sum(x, 1) / length + x[0][0] / std::sqrt(length) + batch},
                       {"half", slice(x, 1, {.stop = length / 2})},
                       {"last", slice(x, 1, {.start = -5})},
                       {"first", slice(x, 1, {.stop = 5})},
                       {"inner", slice(x, 1, {1, -1, 2})},
                       {"end", select(flip(x, 1), 1, -1)},
                       {"flat", reshape(x, {batch * length, 2, 2})},
                       {"pairs", tril(matmul(x, swapaxes(x, 1, 2)))},
                       {"rolled", roll(x, 1, 1)},
                       {"tiled", tile(x, {1, 2, 1})}};
       }),
       steps},
      {"functions", function([](const Tensor& x) {
         const auto [values, places] = topk(x, 2);
         return Fields{{"a", values + sum(expm1(x) * log1p(abs(x)), -1, {true})},
                       {"b", one_hot(places, 4)},
                       {"c", cumsum(sort(x, 1), 1)},
                       {"d", where(x > 0, floor_divide(x, 0.3), remainder(x, 0.7))},
                       {"e", argmax(x, {1, 2})},
                       {"f", logsumexp(x, {0, 2})},
                       {"g", var(x, 1) + norm(x, 1) + prod(clip(x, -1, 1), 1)},
                       {"h", any(x > 1, 1)},
                       {"i", log_softmax(x, 1)},
                       {"j", scatter_add(x, places, values, 2)},
                       {"k", einsum("btd,bsd->bts", {x, nn::gelu_tanh(x)})},
                       {"l", pad(nn::mish(x) + nn::relu6(x), {{}, {1, 2}, {}}, 0.5)}};
       }),
       steps},
      {"in_place", function([](const Tensor& x) -> Fields {
         const Tensor y = zeros(x.shape(), like(x)), first = select(y, 2, 0);
         slice(y, 1, {.start = 1}).copy_from(slice(x, 1, {.stop = -1}));
         first += 2;
         return y * expand_dims(first, 2);
       }),
       steps},
      {"rotary", function([](const Tensor& x) -> Fields {
         return nn::RotaryEmbedding(arange(x.shape()[1], {.device = x.device()}),
                                    nn::rotary_frequencies(4))(expand_dims(x, 2));
       }),
       steps},
  };
}

/// Builds the model, and gives it statistics and biases that differ from their initial values.
inline nn::Layer used_model(const Exportable& entry) {
  const nn::Layer model = entry.make();
  const NoGrad no_grad;
  model(entry.inputs(2, 8));
  for (const auto& list : {model->parameters(), model->buffers()}) {
    for (const auto& [name, parameter] : list) {
      if (parameter.is_built()) parameter.value() += 0.2 * random_uniform(parameter.shape()) - 0.1;
    }
  }
  return model;
}

}  // namespace tare::test
