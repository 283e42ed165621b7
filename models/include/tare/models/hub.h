// The files of a published model, from a folder or from the Hugging Face Hub.
//
//   const models::Repository gpt2("distilbert/distilgpt2");
//   const std::string config = data::read_file(gpt2.file("config.json"));
//
// Downloads use the same cache and environment variables as Python's huggingface_hub, so neither library
// downloads a file that the other already has. See docs/reference/hub.md.
#pragma once

#include <tare/core/visibility.h>

#include <memory>
#include <optional>
#include <string>

namespace tare::models {

/// Gives access to the files of one model, and downloads each file when it is first needed.
///
/// Copies of a Repository share their state, and several threads may use them at once. For a model on the
/// hub, the constructor normally makes one request to resolve the revision to a commit, and all files then
/// come from that commit. To save requests, pass a Repository around rather than constructing another.
class TARE_API Repository {
 public:
  /// Opens a model. `model` is the path of a folder, or a hub name of the form `owner/model` or
  /// `owner/model@revision`. The revision is a branch, a tag or a full commit hash, and defaults to `main`.
  /// An existing folder takes precedence over a hub name with the same spelling. Throws a FileError if the
  /// model cannot be found.
  explicit Repository(const std::string& model);

  /// Returns the name or path that was passed to the constructor.
  const std::string& name() const;
  /// Returns the local path of one of the model's files, and downloads the file first if necessary. Returns
  /// nothing if the model has no such file or, when offline, if the file is not in the cache. A failed
  /// download throws a FileError. All the returned paths lie under one folder.
  ///
  /// `file` is a relative path, such as `1_Pooling/config.json`. An absolute path, or a path with a `..`
  /// component, throws a FileError, so that a name in a downloaded index cannot lead outside the model.
  std::optional<std::string> find(const std::string& file) const;
  /// Returns the local path of a file as find() does, but throws a FileError if the file is not available.
  std::string file(const std::string& file) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tare::models
