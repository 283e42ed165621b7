#include "pytorch/subjects.h"

#include <tare/tare.h>

#include <stdexcept>

namespace tare::test {
namespace {

std::optional<nn::Regularizer> regularizer(const Entry& e, const std::string& key) {
  if (e.is_none(key)) return {};
  const std::vector<std::string> words = e.words(key);
  const double factor = std::stod(words.at(1));
  if (words[0] == "l1_l2") return nn::l1_l2(factor, std::stod(words.at(2)));
  return words[0] == "l1" ? nn::l1(factor) : nn::l2(factor);
}

Padding padding(const Entry& e) {
  if (e.text("padding") == "valid") return Padding::valid;
  if (e.text("padding") == "same") return Padding::same;
  if (e.text("padding") == "causal") return Padding::causal;
  const std::vector<std::int64_t> n = e.integers("padding");
  return n.size() == 2 ? Padding(Margin{n[0], n[1]}) : Padding({n.at(0), n.at(1)}, {n.at(2), n.at(3)});
}

template <class Size>
std::optional<Size> size(const Entry& e, const std::string& key) {
  if (e.is_none(key)) return {};
  if constexpr (std::same_as<Size, Size2D>) {
    return Size2D(e.integers(key).at(0), e.integers(key).at(1));
  } else {
    return e.integer(key);
  }
}

template <class Convolution, class Size>
nn::Layer convolution(const Entry& e, DType dtype) {
  return Convolution(e.integer("filters"), size<Size>(e, "kernel_size").value(),
                     {.strides = size<Size>(e, "strides").value(),
                      .padding = padding(e),
                      .output_padding = size<Size>(e, "output_padding"),
                      .dilation_rate = size<Size>(e, "dilation_rate").value(),
                      .groups = e.integer("groups"),
                      .activation = e.text("activation"),
                      .use_bias = e.flag("use_bias"),
                      .kernel_regularizer = regularizer(e, "kernel_regularizer"),
                      .bias_regularizer = regularizer(e, "bias_regularizer"),
                      .dtype = dtype});
}

template <class Pool, class Size>
nn::Layer pool(const Entry& e) {
  return Pool(size<Size>(e, "pool_size").value(),
              {.strides = size<Size>(e, "strides"), .padding = padding(e)});
}

nn::Layer dense(const Entry& e, DType dtype, const nn::Module& earlier) {
  nn::DenseOptions options{.activation = e.text("activation"),
                           .use_bias = e.flag("use_bias"),
                           .kernel_regularizer = regularizer(e, "kernel_regularizer"),
                           .bias_regularizer = regularizer(e, "bias_regularizer"),
                           .dtype = dtype};
  if (!e.is_none("tied_weight")) options.tied_weight = find_parameter(earlier, e.text("tied_weight"));
  return nn::Dense(e.integer("units"), options);
}

nn::Layer embedding(const Entry& e, DType dtype) {
  const nn::EmbeddingOptions options{.embeddings_regularizer = regularizer(e, "embeddings_regularizer"),
                                     .mask_zero = e.flag("mask_zero"),
                                     .padding_index = e.optional_integer("padding_index"),
                                     .sparse = e.flag("sparse"),
                                     .dtype = dtype};
  const std::int64_t rows = e.integer("input_dim"), width = e.integer("output_dim");
  if (e.name == "Embedding") return nn::Embedding(rows, width, options);
  using enum nn::Combiner;
  const std::string& combiner = e.text("combiner");
  return nn::EmbeddingBag(rows, width, combiner == "mean" ? mean : combiner == "sum" ? sum : max, options);
}

nn::Layer layer_of_one_input(const Entry& e, DType dtype, const nn::Module& earlier) {
  using Size1D = std::int64_t;
  if (e.name == "Dense") return dense(e, dtype, earlier);
  if (e.name == "Activation") return nn::Activation(e.text("activation"));
  if (e.name == "PReLU") return nn::PReLU({.dtype = dtype});
  if (e.name == "Flatten") return nn::Flatten();
  if (e.name == "Conv1D") return convolution<nn::Conv1D, Size1D>(e, dtype);
  if (e.name == "Conv2D") return convolution<nn::Conv2D, Size2D>(e, dtype);
  if (e.name == "Conv1DTranspose") return convolution<nn::Conv1DTranspose, Size1D>(e, dtype);
  if (e.name == "Conv2DTranspose") return convolution<nn::Conv2DTranspose, Size2D>(e, dtype);
  if (e.name == "MaxPool1D") return pool<nn::MaxPool1D, Size1D>(e);
  if (e.name == "MaxPool2D") return pool<nn::MaxPool2D, Size2D>(e);
  if (e.name == "AveragePool1D") return pool<nn::AveragePool1D, Size1D>(e);
  if (e.name == "AveragePool2D") return pool<nn::AveragePool2D, Size2D>(e);
  if (e.name == "GlobalMaxPool") return nn::GlobalMaxPool();
  if (e.name == "GlobalAveragePool") return nn::GlobalAveragePool();
  if (e.name == "UpSampling1D") return nn::UpSampling1D(e.integer("size"));
  if (e.name == "UpSampling2D") {
    using enum nn::Interpolation;
    return nn::UpSampling2D(size<Size2D>(e, "size").value(),
                            {.interpolation = e.text("interpolation") == "bilinear" ? bilinear : nearest});
  }
  if (e.name == "BatchNorm")
    return nn::BatchNorm(
        {e.number("momentum"), e.number("epsilon"), e.flag("center"), e.flag("scale"), dtype});
  if (e.name == "LayerNorm")
    return nn::LayerNorm({e.number("epsilon"), e.flag("center"), e.flag("scale"), dtype});
  if (e.name.starts_with("Embedding")) return embedding(e, dtype);
  throw std::runtime_error("unknown layer " + e.name);
}

Tensor optional(const Fields& fields, std::string_view name) {
  return fields.contains(name) ? fields[name] : Tensor();
}

template <class Recurrent>
Stage recurrent(const Entry& e, DType dtype) {
  const Recurrent layer(e.integer("units"), {.num_layers = e.integer("num_layers"),
                                             .bidirectional = e.flag("bidirectional"),
                                             .dropout = e.number("dropout"),
                                             .return_sequences = e.flag("return_sequences"),
                                             .use_bias = e.flag("use_bias"),
                                             .kernel_regularizer = regularizer(e, "kernel_regularizer"),
                                             .recurrent_regularizer = regularizer(e, "recurrent_regularizer"),
                                             .dtype = dtype});
  return {layer, [layer, call = e.text("call")](const Fields& in) -> Fields {
            if (call == "forward") return {{"x", layer(in["x"])}};
            Tensor state = optional(in, "state");
            if (call == "run") {
              const nn::RecurrentResult result = layer.run(in["x"], state);
              return {{"x", result.sequence}, {"state", result.state}};
            }
            Tensors steps;
            for (std::int64_t t = 0; t < in["x"].shape()[1]; ++t)
              steps.push_back(layer.step(select(in["x"], 1, t), state));
            return {{"x", stack(steps, 1)}, {"state", state}};
          }};
}

template <class Attention>
Stage attention(const Attention& layer, const Entry& e) {
  return {layer, [layer, causal = e.flag("use_causal_mask")](const Fields& in) -> Fields {
            const Tensor query = in["x"], value = in.contains("value") ? in["value"] : query;
            // With one input a layer attends to itself, and gives no weights.
            if (query.lengths().defined() && in.size() == 1 && !causal) return {{"x", layer(query)}};
            const nn::Attended result = layer.attend(
                query, value,
                {.key = optional(in, "key"), .mask = optional(in, "mask"), .use_causal_mask = causal});
            return {{"x", result.output}, {"weights", result.weights}};
          }};
}

/// Fills in what all optimizers take.
template <class Options>
Options with_shared(Options options, const Entry& e, const std::vector<Entry>& groups) {
  options.learning_rate = e.number("learning_rate");
  if (!e.is_none("decay_rate"))
    options.learning_rate = nn::exponential_decay(e.number("learning_rate"), 1, e.number("decay_rate"));
  options.weight_decay = e.number("weight_decay");
  options.clipnorm = e.optional_number("clipnorm");
  options.global_clipnorm = e.optional_number("global_clipnorm");
  options.clipvalue = e.optional_number("clipvalue");
  for (const Entry& group : groups) {
    options.groups.push_back(
        {group.name, group.number("learning_rate_scale"), group.optional_number("weight_decay")});
  }
  return options;
}

template <class Options>
Options adam_options(const Entry& e) {
  return {.beta_1 = e.number("beta_1"), .beta_2 = e.number("beta_2"), .epsilon = e.number("epsilon")};
}

}  // namespace

Stage make_stage(const Entry& layer, DType dtype, const nn::Module& earlier) {
  const Entry& e = layer;
  if (e.name == "GRU") return recurrent<nn::GRU>(e, dtype);
  if (e.name == "LSTM") return recurrent<nn::LSTM>(e, dtype);
  if (e.name == "Attention")
    return attention(nn::Attention({e.flag("use_scale"), e.number("dropout"), dtype}), e);
  if (e.name == "AdditiveAttention")
    return attention(nn::AdditiveAttention({e.flag("use_scale"), e.number("dropout"), dtype}), e);
  if (e.name == "MultiHeadAttention") {
    const nn::MultiHeadAttentionOptions options{.value_dim = e.optional_integer("value_dim"),
                                                .dropout = e.number("dropout"),
                                                .use_bias = e.flag("use_bias"),
                                                .output_dim = e.optional_integer("output_dim"),
                                                .dtype = dtype};
    return attention(nn::MultiHeadAttention(e.integer("num_heads"), e.integer("key_dim"), options), e);
  }
  const nn::Layer made = layer_of_one_input(e, dtype, earlier);
  return {made, [made](const Fields& in) { return Fields{{"x", made(in["x"])}}; }};
}

nn::Loss make_loss(const Entry& loss) {
  const Entry& e = loss;
  if (e.name == "mse") return nn::mse;
  if (e.name == "mae") return nn::mae;
  if (e.name == "Huber") return nn::Huber({.delta = e.number("delta")});
  if (e.name == "BinaryCrossEntropy")
    return nn::BinaryCrossEntropy(
        {e.flag("from_logits"), e.number("label_smoothing"), e.numbers("class_weight")});
  if (e.name == "CrossEntropy") {
    return nn::CrossEntropy({e.flag("from_logits"), e.number("label_smoothing"),
                             e.optional_integer("ignore_class"), e.numbers("class_weight")});
  }
  throw std::runtime_error("unknown loss " + e.name);
}

nn::Optimizer make_optimizer(const Entry& optimizer, const std::vector<Entry>& groups) {
  const Entry& e = optimizer;
  if (e.name == "SGD") {
    const nn::SGDOptions options{.momentum = e.number("momentum"), .nesterov = e.flag("nesterov")};
    return nn::SGD(with_shared(options, e, groups));
  }
  if (e.name == "Adam") return nn::Adam(with_shared(adam_options<nn::AdamOptions>(e), e, groups));
  if (e.name == "AdamW") return nn::AdamW(with_shared(adam_options<nn::AdamWOptions>(e), e, groups));
  if (e.name == "RMSprop") {
    const nn::RMSpropOptions options{.rho = e.number("rho"),
                                     .momentum = e.number("momentum"),
                                     .epsilon = e.number("epsilon"),
                                     .centered = e.flag("centered")};
    return nn::RMSprop(with_shared(options, e, groups));
  }
  if (e.name == "Adagrad") {
    const nn::AdagradOptions options{.initial_accumulator_value = e.number("initial_accumulator_value"),
                                     .epsilon = e.number("epsilon")};
    return nn::Adagrad(with_shared(options, e, groups));
  }
  throw std::runtime_error("unknown optimizer " + e.name);
}

nn::Parameter find_parameter(const nn::Module& model, const std::string& name) {
  for (const auto& list : {model.parameters(), model.buffers()}) {
    for (const nn::NamedParameter& named : list) {
      if (named.name == name) return named.parameter;
    }
  }
  throw std::runtime_error("the model has no " + name);
}

}  // namespace tare::test
