// What the published models share. Their layers have the names that they have in transformers.
//
//   auto [model, tokenizer] = models::causal_lm("distilbert/distilgpt2");
//   model.freeze("transformer.h.[0-3]");
//   models::save(model, "tuned");
#pragma once

#include <tare/models/tokenizer.h>
#include <tare/nn/module.h>

namespace tare::models {

struct Origin;

struct ModelOptions {
  std::optional<double> dropout = {};  ///< In place of every rate in the model's config.
  /// Freezes the model, but for a classifier's head, and loads its matrices in 8 bits. See nn::quantize().
  bool quantize = false;
  /// Reads only config.json. The model can then be summarised and planned, but not run.
  bool config_only = false;
};

/// A handle, like any module. It computes in float32, whatever the type of its file.
class TARE_API Model : public nn::Module {
 public:
  /// The most tokens in a sequence. More are a ValueError.
  std::int64_t max_positions() const;

 protected:
  Model(const nn::Module& network, std::shared_ptr<Origin> origin)
      : Module(network), origin_(std::move(origin)) {}

 private:
  friend struct Origin;
  std::shared_ptr<Origin> origin_;
};

template <class M>
struct Pretrained {
  M model;
  Tokenizer tokenizer;
};

/// Whether causal_lm() is the function that loads it, rather than encoder() and classifier().
TARE_API bool is_causal_lm(const Repository& model);

/// Writes a folder that the functions here, and transformers, load. Of a model with LoRA adapters it holds
/// those, in peft's format, and the other weights only if they have changed.
TARE_API void save(const Model& model, const std::string& folder);
/// Makes the folder, and throws now what save() would for it. A model there may be replaced, but no other
/// file.
TARE_API void prepare_folder(const std::string& folder);

}  // namespace tare::models
