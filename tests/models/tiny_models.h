// Folders of tiny models, as transformers would have written them.
#pragma once

#include <nlohmann/json.hpp>

#include "models/transformer_cases.h"
#include "support/expect.h"
#include "support/files.h"

namespace tare::test {

using Json = nlohmann::json;
using models::Ids;

inline const std::vector<Ids> sequences{{5, 9, 30, 2, 17, 17, 8}, {21, 4, 11}};

/// Generates weights with the same formula as tools/fixtures/transformer_cases.py.
inline Tensor weights_named(const std::string& name, const Shape& shape) {
  std::int64_t salt = 0;
  for (std::int64_t position = 0; const char letter : name) salt += ++position * letter;
  std::vector<float> all;
  const bool is_gain = shape.rank() == 1 && name.ends_with("weight");
  for (std::int64_t i = 0; i < shape.elements(); ++i)
    all.push_back(static_cast<float>((i * i * 31 + i * salt + salt) % 61 - 30) / 64 +
                  (is_gain ? 1.0F : 0.0F));
  return Tensor::from(all, shape);
}

inline std::string safetensors_of(const std::map<std::string, Tensor>& tensors) {
  Json header{{"__metadata__", {{"format", "pt"}}}};
  std::string data;
  for (const auto& [name, x] : tensors) {
    const std::size_t start = data.size();
    data.resize(start + x.elements() * size_of(x.dtype()));
    x.copy_to_memory(data.data() + start, data.size() - start);
    header[name] = {{"dtype", x.dtype() == float32   ? "F32"
                              : x.dtype() == float16 ? "F16"
                                                     : "BF16"},
                    {"shape", Ids(x.shape().begin(), x.shape().end())},
                    {"data_offsets", {start, data.size()}}};
  }
  const std::string text = header.dump();
  const auto length = std::bit_cast<std::array<char, 8>>(text.size());
  return std::string(length.begin(), length.end()) + text + data;
}

inline constexpr std::int64_t im_start = 256, im_end = 257;

/// Writes a tokenizer in which each byte is a token, whose id is the byte's value.
inline void write_byte_tokenizer(const Folder& folder, const std::string& chat_template = "") {
  Json vocabulary;
  for (int byte = 0, hidden = 256; byte < 256; ++byte) {
    const int c = (byte > 32 && byte < 127) || (byte > 160 && byte != 173) ? byte : hidden++;
    vocabulary[c < 128 ? std::string{static_cast<char>(c)}
                       : std::string{static_cast<char>(0xC0 + c / 64), static_cast<char>(0x80 + c % 64)}] =
        byte;
  }
  const Json bytes{{"type", "ByteLevel"}, {"add_prefix_space", false}};
  const auto special = [](std::int64_t id, const char* content) {
    return Json{{"id", id}, {"content", content}, {"special", true}, {"normalized", false}};
  };
  folder.write("tokenizer.json",
               Json{{"added_tokens", {special(im_start, "<|im_start|>"), special(im_end, "<|im_end|>")}},
                    {"pre_tokenizer", bytes},
                    {"decoder", bytes},
                    {"model", {{"type", "BPE"}, {"vocab", vocabulary}, {"merges", Json::array()}}}}
                   .dump());
  Json settings{{"tokenizer_class", "PreTrainedTokenizerFast"}, {"bos_token", "<|im_start|>"}};
  if (!chat_template.empty()) settings["chat_template"] = chat_template;
  folder.write("tokenizer_config.json", settings.dump());
}

struct TinyModel {
  /// With `for_bytes`, the model's vocabulary matches the byte tokenizer, and `expected` does not apply.
  explicit TinyModel(const std::string& name, DType dtype = float32, bool for_bytes = false) {
    for (const char* text : transformer_cases) {
      if (Json one = Json::parse(text); one["name"] == name) expected = std::move(one);
    }
    config = expected.at("config");
    if (for_bytes) config["vocab_size"] = im_end + 1;
    for (const auto& [tensor, extents] : expected["tensors"].items()) {
      Shape shape = extents.get<Ids>();
      if (shape[0] == 32) shape[0] = config["vocab_size"];
      tensors[tensor] = weights_named(tensor, shape).to(dtype);
    }
    write_byte_tokenizer(folder);
    write();
  }

  /// Writes the files. Call it again after changing the config or the tensors.
  const TinyModel& write() const {
    folder.write("config.json", config.dump());
    folder.write("model.safetensors", safetensors_of(tensors));
    return *this;
  }
  const std::string& path() const { return folder.path(); }
  models::CausalLM causal_lm() const { return models::causal_lm(path(), {.dropout = 0}).model; }
  models::Classifier classifier() const { return models::classifier(path(), {.dropout = 0}).model; }

  Folder folder;
  Json expected, config;
  std::map<std::string, Tensor> tensors;
};

/// The fixture is computed in float64 and rounded to six decimals, while Tare sums a few dozen float32 terms.
inline constexpr double fixture_tolerance = 2e-5;

inline data::Batch language_batch() {
  const Tensor ids = pad_sequences(sequences);
  return {ids, remainder(3 * ids + 1, 32)};
}
inline data::Batch labelled_batch() { return {pad_sequences(sequences), Tensor::from(Ids{2, 0})}; }

inline Values losses_of(const nn::Layer& model, const data::Batch& batch,
                        const nn::TrainerOptions& options = {}) {
  const nn::Trainer trainer(model, nn::SGD({.learning_rate = 0.02}), nn::cross_entropy, options);
  return trainer.fit(batch.inputs, batch.targets, {.epochs = 4, .shuffle = false})["loss"];
}

/// Adds the same LoRA adapters as the fixture has.
inline void add_known_lora(const nn::Module& model) {
  nn::add_lora(model, {.rank = 2, .alpha = 3});
  const NoGrad no_grad;
  for (const auto& [name, parameter] : model.parameters()) {
    if (name.find("lora_") != std::string::npos)
      parameter.value().copy_from(weights_named(name, parameter.shape()));
  }
}

inline Values outputs_of(const nn::Module& model) {
  return values(nn::predict(model, pad_sequences(sequences)));
}

}  // namespace tare::test
