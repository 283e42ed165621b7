#pragma once

#include <tare/models/hub.h>

#include <map>

namespace tare::models::tokens {

struct File {
  std::string path, bytes;
};

/// Remembers the files that a tokenizer was read from, and which files were missing, so that it can be saved.
class Files {
 public:
  /// Reads a file on first use. Returns null if the model has no such file.
  const File* find(const Repository& model, const std::string& name);
  /// Replaces the content that save() will write under this name.
  void replace(const std::string& name, std::string bytes);
  /// Writes the files, and removes any files of another tokenizer that would affect loading.
  void save(const std::string& folder) const;

 private:
  bool has_its_vocabulary_in(const std::string& folder) const;

  std::map<std::string, std::optional<File>> files_;
};

}  // namespace tare::models::tokens
