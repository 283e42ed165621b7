// One commit of a model on the hub. Its files are downloaded into the cache on demand.
//
// The first request resolves the revision to a commit. After that, a file that the cache knows about needs no
// request. If the first request fails and the cache has the model, the snapshot stays offline permanently. A
// request that fails later is an error, and is never mistaken for a missing file.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "hub/cache.h"
#include "hub/client.h"

namespace tare::models {

/// Not thread-safe. Failures throw a HubError or a filesystem_error.
class HubSnapshot {
 public:
  HubSnapshot(HubSettings settings, HubName name);

  /// Returns a file's path. Returns nothing if the commit has no such file, or if the file is not cached and
  /// the snapshot is offline.
  std::optional<std::filesystem::path> find(const std::string& file);
  /// Call this after find() returns nothing. It throws if the file may exist but the snapshot is offline.
  void check_absence(const std::string& file) const;

 private:
  void connect();
  void resolve_revision();
  RemoteFile probe();
  bool cache_answers_for(const std::string& file) const;
  void fetch(const std::string& file);
  RemoteFile look_up(const std::string& file);
  void bring_into_cache(const std::string& file, const RemoteFile& remote);

  HubSettings settings_;
  HubName name_;
  ModelCache cache_;
  std::string commit_;
  /// False if the server does not report commits. `commit_` is then a made-up hash, and its files may change.
  bool is_immutable_ = true;
  std::optional<HubClient> client_;
  std::optional<std::string> why_offline_;
  std::map<std::string, RemoteFile> probed_;  ///< Responses from probe(), kept to avoid repeating a request.
  std::set<std::string> fetched_;
};

}  // namespace tare::models
