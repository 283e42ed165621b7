// One model's part of the cache, with the same layout as in huggingface_hub:
//
//   models--owner--name/refs/<revision>              the commit that the revision last resolved to
//                      /blobs/<etag>                 the content, shared between commits
//                      /snapshots/<commit>/<file>    a relative link to a blob
//                      /.no_exist/<commit>/<file>    an empty marker for a file that the commit lacks
//   .locks/models--owner--name/<etag>.lock
//
// Callers must have validated every name with the functions in names.h.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "hub/names.h"
#include "hub/settings.h"

namespace tare::models {

class ModelCache {
 public:
  ModelCache(const HubSettings& settings, const HubName& name);

  const std::filesystem::path& folder() const { return folder_; }
  bool is_writable() const;

  /// Returns the commit that the revision last resolved to, if the cache has a snapshot of that commit.
  std::optional<std::string> last_commit() const;
  bool has_snapshot(const std::string& commit) const;
  bool has(const std::string& commit, const std::string& file) const;
  bool is_known_absent(const std::string& commit, const std::string& file) const;

  std::filesystem::path snapshot_file(const std::string& commit, const std::string& file) const;
  std::filesystem::path blob(const std::string& id) const { return folder_ / "blobs" / id; }
  std::filesystem::path lock_file(const std::string& id) const { return locks_ / (id + ".lock"); }

  /// Atomically links a blob into a snapshot. The caller must hold the blob's lock.
  void link(const std::string& id, const std::string& commit, const std::string& file) const;

  // The next two functions only save work in later runs, so they ignore a cache that cannot be written.
  void note_commit(const std::string& commit) const;
  /// Records that a commit lacks a file. A 404 without the hub's headers may mean only that a mirror lacks
  /// the file. So unless the absence is `certain`, the record applies only to this endpoint, and Python
  /// ignores it.
  void note_absent(const std::string& commit, const std::string& file, bool certain) const;

 private:
  std::filesystem::path absence_note(const std::string& commit, const std::string& file, bool certain) const;

  std::filesystem::path folder_;
  std::filesystem::path locks_;
  std::string revision_;
  std::string endpoint_;
};

}  // namespace tare::models
