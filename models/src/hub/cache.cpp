#include "hub/cache.h"

#include <fmt/format.h>
#include <tare/core/error.h>
#include <tare/core/runtime.h>
#include <tare/data/files.h>
#include <unistd.h>

#include <fstream>

namespace tare::models {
namespace {

namespace fs = std::filesystem;

std::string cache_folder_name(std::string repository) {
  if (const std::size_t slash = repository.find('/'); slash != std::string::npos)
    repository.replace(slash, 1, "--");
  return "models--" + repository;
}

/// Returns an empty string if the file cannot be read.
std::string first_word_of(const fs::path& path) {
  std::string word;
  std::ifstream(path) >> word;
  return word;
}

void try_to_write(const fs::path& path, std::string_view content) {
  try {
    data::write_file(path, content);
  } catch (const FileError& error) {
    write_log(LogLevel::debug, error.what());
  }
}

}  // namespace

ModelCache::ModelCache(const HubSettings& settings, const HubName& name)
    : folder_(settings.cache / cache_folder_name(name.repository)),
      locks_(settings.cache / ".locks" / folder_.filename()),
      revision_(name.revision),
      endpoint_(settings.shown_endpoint) {}

bool ModelCache::is_writable() const { return access(folder_.c_str(), W_OK) == 0; }

std::optional<std::string> ModelCache::last_commit() const {
  std::string commit = is_sha1(revision_) ? revision_ : first_word_of(folder_ / "refs" / revision_);
  if (!is_sha1(commit) || !has_snapshot(commit)) return std::nullopt;
  return commit;
}

bool ModelCache::has_snapshot(const std::string& commit) const {
  return fs::is_directory(folder_ / "snapshots" / commit);
}

bool ModelCache::has(const std::string& commit, const std::string& file) const {
  return fs::is_regular_file(snapshot_file(commit, file));
}

bool ModelCache::is_known_absent(const std::string& commit, const std::string& file) const {
  std::error_code unreadable;
  return fs::is_regular_file(absence_note(commit, file, true), unreadable) ||
         fs::is_regular_file(absence_note(commit, file, false), unreadable);
}

fs::path ModelCache::snapshot_file(const std::string& commit, const std::string& file) const {
  return folder_ / "snapshots" / commit / file;
}

void ModelCache::link(const std::string& id, const std::string& commit, const std::string& file) const {
  const fs::path path = snapshot_file(commit, file);
  const fs::path draft = blob(id + ".link");
  fs::create_directories(path.parent_path());
  fs::remove(draft);
  std::error_code has_no_links;
  fs::create_symlink(blob(id).lexically_relative(path.parent_path()), draft, has_no_links);
  if (has_no_links) fs::copy_file(blob(id), draft);
  fs::rename(draft, path);
}

void ModelCache::note_commit(const std::string& commit) const {
  const fs::path ref = folder_ / "refs" / revision_;
  if (commit != revision_ && commit != first_word_of(ref)) try_to_write(ref, commit);
}

void ModelCache::note_absent(const std::string& commit, const std::string& file, bool certain) const {
  try_to_write(absence_note(commit, file, certain), "");
}

fs::path ModelCache::absence_note(const std::string& commit, const std::string& file, bool certain) const {
  return folder_ / ".no_exist" /
         (certain ? commit : fmt::format("{}@{}", commit, percent_encoded(endpoint_))) / file;
}

}  // namespace tare::models
