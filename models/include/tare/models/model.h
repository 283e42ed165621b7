// What all pretrained models have in common: the options for loading them, their base class, and saving.
//
//   auto [model, tokenizer] = models::causal_lm("distilbert/distilgpt2");
//   model.freeze("transformer.h.[0-3]");
//   models::save(model, "tuned");
#pragma once

#include <tare/models/tokenizer.h>
#include <tare/nn/module.h>

namespace tare::models {

struct Origin;

/// Options for causal_lm() and encoder().
struct ModelOptions {
  std::optional<double> dropout = {};  ///< Replaces every dropout rate in the model's config.
  /// Freezes the model, except for a classifier's head, and loads the frozen weight matrices in 8 bits. See
  /// nn::quantize().
  bool quantize = false;
  /// Builds the model from `config.json` without loading its weights, which are assumed to have the config's
  /// `dtype`. You can then print the model's summary and plan its memory, as `tare plan` does, but you cannot
  /// run it.
  bool config_only = false;
};

/// The base class of pretrained models. A Model is an ordinary nn::Module, and its copies share their
/// weights. Its layers have the same names as in transformers.
///
/// The model computes in float32, whatever type its file stores. Weight matrices from a 16-bit file stay in
/// 16 bits until they are trained.
class TARE_API Model : public nn::Module {
 public:
  /// Returns the most tokens that a sequence may have. The model throws a ValueError for a longer sequence;
  /// it never truncates.
  std::int64_t max_positions() const;

 protected:
  Model(const nn::Module& network, std::shared_ptr<Origin> origin)
      : Module(network), origin_(std::move(origin)) {}

 private:
  friend struct Origin;
  std::shared_ptr<Origin> origin_;
};

/// A model with its tokenizer, as in `auto [model, tokenizer] = models::causal_lm(name)`.
template <class M>
struct Pretrained {
  M model;
  Tokenizer tokenizer;
};

/// Returns true if the model is a language model, which causal_lm() loads, and false if it is an encoder,
/// which encoder() and classifier() load. Throws a ValueError for an unsupported family.
TARE_API bool is_causal_lm(const Repository& model);

/// Saves the model, and the tokenizer that was loaded with it, in a folder that both Tare and Python can
/// load.
///
/// A model without LoRA adapters is saved as `config.json` and `model.safetensors`, for
/// `from_pretrained(folder)` in transformers. The saved config states float32, so that transformers does not
/// round the trained weights.
///
/// A model with LoRA adapters is saved as `adapter_config.json` and `adapter_model.safetensors`, for
/// `PeftModel.from_pretrained(base, folder)` in peft. A classifier's head is part of the adapter, so in
/// Python pass `num_labels` when you load its base model. The adapter refers to its base model by hub name or
/// absolute path. The base model is written beside the adapter only if you have changed its weights, or if
/// the folder already held another whole model. To save one plain model instead, call nn::merge_lora() first.
///
/// Each file is replaced atomically, and a symbolic link is replaced rather than followed. prepare_folder()
/// describes which folders are refused.
TARE_API void save(const Model& model, const std::string& folder);
/// Creates the folder and checks that save() may write to it, so that you can find a problem before a long
/// training run. A model in the folder may be replaced. Throws a FileError if the folder is read-only, or if
/// it holds no model but has a file that save() could overwrite, such as an unrelated `config.json`.
TARE_API void prepare_folder(const std::string& folder);

}  // namespace tare::models
