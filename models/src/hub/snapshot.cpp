#include "hub/snapshot.h"

#include <fmt/format.h>
#include <tare/core/runtime.h>

#include <algorithm>
#include <array>

#include "hub/digests.h"
#include "hub/download.h"
#include "hub/hub_error.h"
#include "hub/open_files.h"

namespace tare::models {

HubSnapshot::HubSnapshot(HubSettings settings, HubName name)
    : settings_(std::move(settings)),
      name_(std::move(name)),
      cache_(settings_, name_),
      commit_(cache_.last_commit().value_or("")) {
  if (settings_.offline) {
    why_offline_ = "HF_HUB_OFFLINE forbids downloads";
    if (commit_.empty()) {
      throw HubError(fmt::format(
          "it is not in the cache ({}), and {}; unset that variable, or name a folder that has the model",
          settings_.cache.string(), *why_offline_));
    }
  } else if (commit_ != name_.revision) {
    connect();
  }
}

std::optional<std::filesystem::path> HubSnapshot::find(const std::string& file) {
  if (!cache_answers_for(file)) {
    if (!client_) connect();
    if (!why_offline_) fetch(file);
  }
  if (!cache_.has(commit_, file)) return std::nullopt;
  // Record the commit only once it has a file, so that an offline run never finds an empty snapshot.
  if (!why_offline_) cache_.note_commit(commit_);
  return cache_.snapshot_file(commit_, file);
}

void HubSnapshot::check_absence(const std::string& file) const {
  if (!why_offline_ || cache_.is_known_absent(commit_, file)) return;
  throw HubError(fmt::format("it is not in the cache ({}), and {}", cache_.folder().string(), *why_offline_));
}

bool HubSnapshot::cache_answers_for(const std::string& file) const {
  if (why_offline_ || fetched_.contains(file)) return true;
  return is_immutable_ && (cache_.has(commit_, file) || cache_.is_known_absent(commit_, file));
}

void HubSnapshot::connect() {
  client_.emplace(settings_, name_.repository);
  try {
    resolve_revision();
  } catch (const HubError& error) {
    if (commit_.empty()) throw;
    why_offline_ = error.what();
    write_log(LogLevel::warning,
              fmt::format("Using the cached files of {}: {}", name_.repository, error.what()));
  }
}

void HubSnapshot::resolve_revision() {
  const std::string named = probe().commit;
  const bool is_pinned = is_sha1(name_.revision);
  std::string commit = is_pinned ? name_.revision : named;
  if (commit.empty()) commit = sha1_of(fmt::format("{} {}", settings_.shown_endpoint, name_.revision));
  if (!commit_.empty() && !cache_.has_snapshot(commit) && !cache_.is_writable()) {
    throw HubError("the hub has a newer commit, but the cache is read-only");
  }
  commit_ = commit;
  is_immutable_ = is_pinned || !named.empty();
}

/// Returns a response that proves that the model exists. The real hub names the commit even for a missing
/// file. A mirror may give the same 404 for a missing file as for a missing model, so several files are
/// tried.
RemoteFile HubSnapshot::probe() {
  const bool is_cached = !commit_.empty();
  std::array files{"config.json", "adapter_config.json", "tokenizer.json", "tokenizer_config.json",
                   "model.safetensors"};
  // Try a cached file first, since it probably still exists.
  const auto known =
      std::ranges::find_if(files, [&](const char* file) { return is_cached && cache_.has(commit_, file); });
  if (known != files.end()) std::iter_swap(files.begin(), known);
  for (const char* file : files) {
    const RemoteFile& remote = probed_[file] = client_->head(name_.revision, file, is_cached);
    if (remote.exists || !remote.commit.empty()) return remote;
  }
  client_->fail_as_unknown(404);
}

void HubSnapshot::fetch(const std::string& file) {
  const RemoteFile remote = look_up(file);
  if (remote.exists) {
    bring_into_cache(file, remote);
  } else if (is_immutable_) {
    cache_.note_absent(commit_, file, !remote.commit.empty());
  } else if (cache_.has(commit_, file)) {
    std::filesystem::remove(cache_.snapshot_file(commit_, file));
  }
  fetched_.insert(file);
}

/// Fetches a file's metadata by the revision's name, because some mirrors do not know commits. If the branch
/// has moved since the first request, this asks again by commit.
RemoteFile HubSnapshot::look_up(const std::string& file) {
  const auto is_of_another_commit = [&](const RemoteFile& remote) {
    return is_immutable_ && !remote.commit.empty() && remote.commit != commit_;
  };
  const auto earlier = probed_.extract(file);
  RemoteFile remote = earlier ? earlier.mapped() : client_->head(name_.revision, file);
  if (!is_of_another_commit(remote)) return remote;
  remote = client_->head(commit_, file);
  if (remote.commit != commit_) throw HubError(fmt::format("the server does not have commit {}", commit_));
  return remote;
}

void HubSnapshot::bring_into_cache(const std::string& file, const RemoteFile& remote) {
  // An ETag that is not a digest is unique only within one file and may contain any characters, so hash it
  // together with the file's name.
  const std::string id =
      is_digest(remote.etag) ? remote.etag : sha1_of(fmt::format("{}/{}\n{}", commit_, file, remote.etag));
  const std::filesystem::path blob = cache_.blob(id);
  const auto has_blob = [&] {
    const bool may_be_stale = !is_immutable_ && remote.etag.empty();
    return !may_be_stale && exists(blob) && (!remote.size || file_size(blob) == *remote.size);
  };
  if (has_blob() && cache_.has(commit_, file) && equivalent(blob, cache_.snapshot_file(commit_, file)))
    return;

  const std::string label = fmt::format("{} of {}", file, name_.repository);
  const FileLock lock(cache_.lock_file(id), fmt::format("Waiting for another download of {}", label));
  if (!has_blob()) download(*client_, remote, blob, settings_.shows_progress ? label : "");
  cache_.link(id, commit_, file);
}

}  // namespace tare::models
