// Maps the tensor names in a published file to the names of a model's parameters.
#include "pretrained/origin.h"

namespace tare::models {
namespace {

std::string_view root_of(std::string_view name) { return name.substr(0, name.find('.')); }

/// Older releases of transformers saved these constants.
bool is_constant(std::string_view name) {
  return name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias") ||
         name.ends_with(".position_ids") || name.ends_with("rotary_emb.inv_freq");
}

/// Normalises a tensor's name. Early BERT files use TensorFlow's "gamma" and "beta", and peft inserts
/// ".base_layer" into the names of the layers that it adapts.
std::string with_usual_ending(std::string name) {
  constexpr std::string_view wrapped = ".base_layer";
  if (const std::size_t at = name.rfind(wrapped); at != std::string::npos)
    return name.erase(at, wrapped.size());
  if (name.ends_with("LayerNorm.gamma")) return name.replace(name.rfind('.'), name.size(), ".weight");
  if (name.ends_with("LayerNorm.beta")) return name.replace(name.rfind('.'), name.size(), ".bias");
  return name;
}

}  // namespace

StoredWeights::StoredWeights(std::string path, const std::string& prefix)
    : path(std::move(path)), info(nn::inspect(this->path)), prefix_size_(prefix.size()) {
  for (const nn::TensorInfo& tensor : info.tensors) {
    if (!tensor.name.starts_with(prefix))
      refuse<FileError>("{}: it has a tensor named '{}', expected names that start with '{}'", this->path,
                        tensor.name, prefix);
    roots_.emplace(root_of(std::string_view(tensor.name).substr(prefix_size_)));
  }
}

// Returns nothing for a constant, and for a head's tensor if the model has no head.
std::optional<std::string> StoredWeights::name_in_model(std::string_view name,
                                                        const FileLayout& layout) const {
  name.remove_prefix(prefix_size_);
  const bool has_prefix = roots_.contains(layout.backbone),
             is_head = has_prefix ? root_of(name) != layout.backbone : root_of(name) == "lm_head";
  if (is_constant(name) || (is_head && !layout.has_head)) return std::nullopt;
  if (is_head) return with_usual_ending(std::string(name));
  if (has_prefix) name.remove_prefix(std::min(layout.backbone.size() + 1, name.size()));
  return with_usual_ending((layout.has_head ? layout.backbone + '.' : "") + std::string(name));
}

const nn::TensorInfo* StoredWeights::find(const std::string& name, const FileLayout& layout) const {
  const auto found = std::ranges::find_if(
      info.tensors, [&](const nn::TensorInfo& tensor) { return name_in_model(tensor.name, layout) == name; });
  return found != info.tensors.end() ? &*found : nullptr;
}

nn::LoadOptions StoredWeights::options_for(const nn::Module& model, const FileLayout& layout) const {
  std::set<std::string, std::less<>> own_roots;
  bool has_pooler = false;
  for (const nn::NamedParameter& named : model.parameters()) {
    own_roots.emplace(root_of(named.name));
    has_pooler |= named.name.find("pooler.") != std::string::npos;
  }
  for (const std::string& alias : layout.aliases) own_roots.emplace(root_of(alias));

  nn::LoadOptions options{.transpose = layout.transposed};
  for (const nn::TensorInfo& tensor : info.tensors) {
    const std::optional<std::string> name = name_in_model(tensor.name, layout);
    // Unknown tensors inside the backbone are not skipped. They mean that the config does not describe the
    // file, so loading should fail.
    const bool is_unused = !name || (layout.has_head && !own_roots.contains(root_of(*name))) ||
                           (!has_pooler && name->find("pooler.") != std::string::npos);
    if (is_unused) {
      options.skip.push_back(tensor.name);
    } else if (name != tensor.name) {
      options.rename[tensor.name] = *name;
    }
  }
  return options;
}

std::vector<std::string> contents_of(const std::vector<std::string>& layers) {
  std::vector<std::string> patterns;
  patterns.reserve(layers.size());
  for (const std::string& layer : layers) patterns.push_back(layer + ".*");
  return patterns;
}

}  // namespace tare::models
