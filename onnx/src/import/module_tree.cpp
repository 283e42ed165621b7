#include "import/module_tree.h"

#include <ranges>

#include "base/fail.h"
#include "model/state.h"

namespace tare::onnx {
namespace {

/// Splits a name at dots and slashes. The length and depth are limited, because each component becomes a
/// module that stores its whole path.
std::vector<std::string> parts_of(std::string name) {
  constexpr std::size_t most_parts = 16, most_characters = 512;
  std::ranges::replace(name, '/', '.');
  std::vector<std::string> parts;
  for (const auto piece : std::views::split(std::string_view(name).substr(0, most_characters), '.')) {
    if (piece.empty()) continue;
    (parts.size() < most_parts ? parts.emplace_back() : parts.back() += '_')
        .append(piece.begin(), piece.end());
  }
  if (parts.empty()) parts.emplace_back("weight");
  return parts;
}

}  // namespace

std::string ModuleTree::path_for(std::string name, int position) {
  const std::vector<std::string> parts = parts_of(std::move(name));
  std::string path;
  for (const std::string& part : std::span(parts).first(parts.size() - 1)) {
    std::string own = text("{}.{}", path, part);
    while (positions_.contains(own) && !modules_.contains(own)) own += '_';
    const auto [child, is_new] = modules_.try_emplace(own);
    if (is_new) modules_.at(path).add_child(own.substr(path.size() + 1), child->second);
    int& first = positions_.try_emplace(own, position).first->second;
    first = std::min(first, position);
    path = own;
  }
  const std::string wanted = text("{}.{}", path, parts.back());
  path = wanted;
  for (int& count = repeats_[wanted]; !positions_.try_emplace(path, position).second;)
    path = text("{}_{}", wanted, ++count);
  return path;
}

std::pair<Weights*, std::string> ModuleTree::place_for(std::string name, int position) {
  const std::string path = path_for(std::move(name), position);
  return {&modules_.at(path.substr(0, path.rfind('.'))), path.substr(path.rfind('.') + 1)};
}

void ModuleTree::add_layer(const std::string& name, const nn::Module& layer, int position) {
  const std::string path = path_for(name, position);
  modules_.at(path.substr(0, path.rfind('.'))).add_child(path.substr(path.rfind('.') + 1), layer);
  modules_.emplace(path, Weights(layer));
  for (const char* own : {".lora_A", ".lora_B"}) positions_.emplace(path + own, position);
  for (const nn::NamedParameter& own : nn::ModuleState::of(layer).parameters)
    positions_.emplace(text("{}.{}", path, own.name), position);
}

void ModuleTree::sort() {
  for (const auto& [path, module] : modules_) {
    std::ranges::stable_sort(nn::ModuleState::of(module).children, {}, [&](const auto& child) {
      return positions_.at(text("{}.{}", path, child.first));
    });
  }
}

}  // namespace tare::onnx
