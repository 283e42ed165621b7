// save() and prepare_folder(), which write a model in the formats of transformers and peft.
#include <tare/data/files.h>
#include <tare/nn/lora.h>
#include <unistd.h>

#include <filesystem>

#include "basics/own_file.h"
#include "pretrained/origin.h"

namespace tare::models {
namespace {

namespace fs = std::filesystem;

constexpr const char* adapter_factors = "*.lora_[AB].weight";

/// Returns whether the base weights differ from their file, in which case saving only the adapter is not
/// enough.
bool has_changed_base(const Model& model) {
  const Origin& origin = Origin::of(model);
  nn::LoadOptions options = origin.load_options;
  options.skip.emplace_back(adapter_factors);
  std::ranges::copy(contents_of(origin.layout.trained), std::back_inserter(options.skip));
  try {
    return !nn::differences(model, origin.weights.path, options).empty();
  } catch (const FileError&) {
    return true;  // The base model's file is gone.
  } catch (const ValueError&) {
    return true;  // The file now holds a different model.
  }
}

/// Saves the config and all the weights except the LoRA adapters.
void save_whole(const Model& model, const fs::path& folder) {
  const Origin& origin = Origin::of(model);
  nn::SaveOptions options{.metadata = {{"format", "pt"}},
                          .layout = nn::Layout::pytorch,
                          .skip = origin.layout.aliases,
                          .transpose = origin.layout.transposed};
  options.skip.emplace_back(adapter_factors);
  nn::save(model, own_file(folder, weights_file), options);

  Config::Json config = origin.config.json;
  config["architectures"] = {origin.layout.architecture};
  // transformers would otherwise round the weights to the type that they were published in.
  config["dtype"] = config["torch_dtype"] = "float32";
  data::write_file(own_file(folder, config_file), config.dump(2) + '\n');
  if (origin.generation_config) {
    data::write_file(own_file(folder, generation_file), origin.generation_config->json.dump(2) + '\n');
  } else {
    fs::remove(folder / generation_file);
  }
}

bool holds_a_model(const fs::path& folder) {
  if (!fs::exists(folder / config_file))
    return fs::exists(folder / adapter_config_file) || fs::exists(folder / "tokenizer_config.json");
  return Config::Json::parse(data::read_file(folder / config_file), nullptr, false).contains("model_type");
}

}  // namespace

void prepare_folder(const std::string& folder) try {
  fs::create_directories(folder);
  if (access(folder.c_str(), W_OK) != 0)
    refuse<FileError>("{}: cannot save a model there: it is read-only", folder);
  if (holds_a_model(folder)) return;
  for (const char* name :
       {config_file, weights_file, generation_file, adapter_weights_file, "tokenizer.json", "vocab.txt",
        "vocab.json", "merges.txt", "added_tokens.json", "special_tokens_map.json", "chat_template.jinja"}) {
    if (fs::exists(fs::path(folder) / name))
      refuse<FileError>(
          "{}: the folder holds no model, but has a {} that saving could overwrite; choose another folder",
          folder, name);
  }
} catch (const fs::filesystem_error& error) {
  refuse<FileError>("{}: cannot save a model there: {}", folder, error.code().message());
}

void save(const Model& model, const std::string& folder) try {
  const Origin& origin = Origin::of(model);
  const fs::path place(folder);
  prepare_folder(folder);
  if (origin.tokenizer) origin.tokenizer->save(folder);
  if (!nn::lora_of(model)) {
    save_whole(model, place);
    // Remove any adapter that was saved here earlier, or it would be loaded on top of this model.
    for (const char* file : {adapter_config_file, adapter_weights_file}) fs::remove(place / file);
    return;
  }
  // Loading treats a whole model in the folder as the adapter's base, so any such model must be overwritten.
  const std::string here = fs::canonical(place);
  const bool holds_base =
      has_changed_base(model) || (fs::exists(place / config_file) && origin.base_name != here);
  if (holds_base) save_whole(model, place);
  save_adapter(model, folder, holds_base ? here : origin.base_name);
} catch (const fs::filesystem_error& error) {
  refuse<FileError>("{}: cannot save a model there: {}", folder, error.code().message());
}

}  // namespace tare::models
