#include "tokenizer/files.h"

#include <tare/data/files.h>

#include <filesystem>

#include "basics/own_file.h"

namespace tare::models::tokens {
namespace {

std::string path_in(const std::string& folder, const std::string& name) {
  return std::filesystem::path(folder) / name;
}

void remove_if_present(const std::string& path) {
  std::error_code error;
  std::filesystem::remove(path, error);
  if (error)
    refuse<FileError>("{}: cannot remove this file, which belongs to another tokenizer: {}", path,
                      error.message());
}

}  // namespace

const File* Files::find(const Repository& model, const std::string& name) {
  const auto [entry, is_new] = files_.try_emplace(name);
  std::optional<File>& file = entry->second;
  if (is_new) {
    if (const auto path = model.find(name)) file = File{*path, data::read_file(*path)};
  }
  return file ? &*file : nullptr;
}

void Files::replace(const std::string& name, std::string bytes) {
  files_[name] = File{name, std::move(bytes)};
}

bool Files::has_its_vocabulary_in(const std::string& folder) const {
  for (const char* name : {"tokenizer.json", "vocab.txt", "vocab.json"}) {
    const auto entry = files_.find(name);
    if (entry == files_.end() || !entry->second) continue;
    const std::string path = path_in(folder, name);
    std::error_code ignored;
    return std::filesystem::is_regular_file(path, ignored) && data::read_file(path) == entry->second->bytes;
  }
  return false;
}

void Files::save(const std::string& folder) const {
  const bool is_own_folder = has_its_vocabulary_in(folder);
  for (const auto& [name, file] : files_) {
    if (file) data::write_file(own_file(folder, name), file->bytes);
  }
  for (const auto& [name, file] : files_) {
    if (!file) remove_if_present(path_in(folder, name));
  }
  if (is_own_folder) return;
  // This tokenizer did not read these files, but other programs might, so remove another tokenizer's copies.
  for (const char* name :
       {"added_tokens.json", "special_tokens_map.json", "vocab.txt", "vocab.json", "merges.txt"}) {
    if (!files_.contains(name)) remove_if_present(path_in(folder, name));
  }
}

}  // namespace tare::models::tokens
