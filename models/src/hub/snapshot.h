// One commit of a model on the hub, whose files come into the cache as they are asked for.
//
// The first request learns which commit the revision means, and the cache then answers for every file that
// it knows. If that request fails and the cache has the model, the snapshot is offline for good. A request
// that fails later is an error, and never taken for a missing file.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "hub/cache.h"
#include "hub/client.h"

namespace tare::models {

/// For one thread at a time. A failure is a HubError or a filesystem_error.
class HubSnapshot {
 public:
  HubSnapshot(HubSettings settings, HubName name);

  /// Absent if the commit has no such file, or if it is not in the cache and the snapshot is offline.
  std::optional<std::filesystem::path> find(const std::string& file);
  /// Throws the reason if find() gave nothing only because the snapshot is offline.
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
  /// False with a server that names no commits. `commit_` is then made up, and its files may change.
  bool is_immutable_ = true;
  std::optional<HubClient> client_;
  std::optional<std::string> why_offline_;
  std::map<std::string, RemoteFile> probed_;  ///< Answers from probe(), kept so as not to ask twice.
  std::set<std::string> fetched_;
};

}  // namespace tare::models
