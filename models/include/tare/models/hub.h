// The files of a published model, from a folder or from the Hugging Face Hub.
//
//   const models::Repository gpt2("distilbert/distilgpt2");
//   const std::string config = data::read_file(gpt2.file("config.json"));
//
// Downloads share the cache of Python's huggingface_hub, and its variables. See docs/reference/hub.md.
#pragma once

#include <tare/core/visibility.h>

#include <memory>
#include <optional>
#include <string>

namespace tare::models {

/// A handle, which threads may share. All its files come from one commit. Making one asks the hub which, so
/// pass it on in preference to making another.
class TARE_API Repository {
 public:
  /// A folder, or else a hub name such as "owner/model" or "owner/model@revision". A model that cannot be
  /// found is a FileError.
  explicit Repository(const std::string& model);

  /// As it was given.
  const std::string& name() const;
  /// The path of a file on this machine, which is downloaded first if need be. Absent if the model has none
  /// of that name or, offline, if the cache has none. Several files of one model lie in one folder.
  std::optional<std::string> find(const std::string& file) const;
  /// The same, but a file that the model lacks is a FileError.
  std::string file(const std::string& file) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tare::models
