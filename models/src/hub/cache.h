// One model's part of the cache, laid out as huggingface_hub does it:
//
//   models--owner--name/refs/<revision>              holds the commit that the revision last meant
//                      /blobs/<etag>                 the content, shared between commits
//                      /snapshots/<commit>/<file>    a relative link to a blob
//                      /.no_exist/<commit>/<file>    an empty file, if the commit has none of that name
//   .locks/models--owner--name/<etag>.lock
//
// Callers have checked every name with names.h.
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

  /// The commit that the revision last meant, if there is a snapshot of it.
  std::optional<std::string> last_commit() const;
  bool has_snapshot(const std::string& commit) const;
  bool has(const std::string& commit, const std::string& file) const;
  bool is_known_absent(const std::string& commit, const std::string& file) const;

  std::filesystem::path snapshot_file(const std::string& commit, const std::string& file) const;
  std::filesystem::path blob(const std::string& id) const { return folder_ / "blobs" / id; }
  std::filesystem::path lock_file(const std::string& id) const { return locks_ / (id + ".lock"); }

  /// Puts a blob in a snapshot, atomically. The caller holds the blob's lock.
  void link(const std::string& id, const std::string& commit, const std::string& file) const;

  // These notes only serve later runs, so a cache that cannot be written does without them.
  void note_commit(const std::string& commit) const;
  /// A mirror's bare 404 may mean only that the mirror lacks the file. Unless the absence is `certain`, the
  /// note therefore holds for this endpoint alone, and Python does not see it.
  void note_absent(const std::string& commit, const std::string& file, bool certain) const;

 private:
  std::filesystem::path absence_note(const std::string& commit, const std::string& file, bool certain) const;

  std::filesystem::path folder_;
  std::filesystem::path locks_;
  std::string revision_;
  std::string endpoint_;
};

}  // namespace tare::models
