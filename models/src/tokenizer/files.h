#pragma once

#include <tare/models/hub.h>

#include <map>

namespace tare::models::tokens {

struct File {
  std::string path, bytes;
};

/// The files that a tokenizer was read from, and those that it was found to lack.
class Files {
 public:
  /// Null if the model has none of that name.
  const File* find(const Repository& model, const std::string& name);
  /// Has other bytes saved under that name.
  void replace(const std::string& name, std::string bytes);
  /// Also removes the files of another tokenizer that would take effect.
  void save(const std::string& folder) const;

 private:
  bool has_its_vocabulary_in(const std::string& folder) const;

  std::map<std::string, std::optional<File>> files_;
};

}  // namespace tare::models::tokens
