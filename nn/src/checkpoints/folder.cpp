#include "checkpoints/folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/environment.h"
#include "pipeline/stage.h"

namespace tare::nn {
namespace {

namespace fs = std::filesystem;
constexpr std::string_view stem = "checkpoint-", extension = ".safetensors";

std::string file_name(long long number) { return text("{}{:06}{}", stem, number, extension); }

/// Returns the checkpoints by number. Only names in add()'s exact format count, so "checkpoint-7" is left to
/// the user.
std::map<long long, std::string> checkpoints_in(const std::string& folder) {
  std::map<long long, std::string> found;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().stem();
    if (!name.starts_with(stem) || entry.path().extension() != extension) continue;
    const auto number = parse_integer(name.substr(stem.size()));
    if (number > 0 && number < INT64_MAX && entry.path().filename() == file_name(*number))
      found[*number] = entry.path();
  }
  if (error && error != std::errc::no_such_file_or_directory)
    fail<FileError>("{}: cannot read the folder: {}", folder, error.message());
  return found;
}

}  // namespace

std::optional<std::string> latest_checkpoint(const std::string& folder) {
  const auto all = checkpoints_in(folder);
  return all.empty() ? std::nullopt : std::optional(all.rbegin()->second);
}

void check(const CheckpointOptions& options) {
  data::require_at_least("fit", "checkpoints.every_epochs", options.every_epochs, 1);
  data::require_at_least("fit", "checkpoints.every_steps", options.every_steps.value_or(1), 1);
  data::require_at_least("fit", "checkpoints.keep", options.keep, 1);
  if (options.every && !(options.every->count() >= 0))
    fail<ValueError>("fit: got checkpoints every {} s, expected at least 0", options.every->count());
  if (options.folder.empty() && (options.every_steps || options.every || options.on_signal))
    fail<ValueError>("fit: got options for checkpoints, but no folder for them; set checkpoints.folder");
}

CheckpointFolder::CheckpointFolder(const CheckpointOptions& options, Ranks& ranks)
    : options_(options), ranks_(ranks) {
  make_folder(options.folder);
  path_ = fs::canonical(options.folder);
  if (!ranks.is_chief()) return;
  // NFS locks only files that are open for writing. If the file system has no locks, continue without one.
  lock_.number = open((path_ + "/.lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (lock_.number < 0)
    fail<FileError>("{}: cannot write to the folder: {}", options.folder,
                    std::generic_category().message(errno));
  if (flock(lock_.number, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    fail<FileError>("{}: another run is saving its checkpoints there; give each run its own folder",
                    options.folder);
  remove_abandoned_files(path_, true);
}

std::optional<std::string> CheckpointFolder::latest() const {
  const fs::path own = latest_checkpoint(options_.folder).value_or("");
  const std::string name = ranks_.gather("a look for checkpoints", own.filename().string())[0];
  if (name.empty()) return std::nullopt;
  std::string path = fs::path(options_.folder) / name;
  if (!fs::exists(path))
    fail<FileError>(
        "{}: only rank 0 sees this checkpoint; the folder must be on a file system that all ranks share",
        path);
  return path;
}

bool CheckpointFolder::is_due_at_step(std::int64_t steps) const {
  return (options_.every_steps && steps % *options_.every_steps == 0) ||
         (options_.every && ranks_.any("a look at the time", Clock::now() - last_saved_ >= *options_.every));
}

void CheckpointFolder::add(const std::function<void(const std::string& path)>& write) {
  auto earlier = ranks_.is_chief() ? checkpoints_in(path_) : std::map<long long, std::string>();
  const std::string next = path_ + '/' + file_name(earlier.empty() ? 1 : earlier.rbegin()->first + 1);
  write(ranks_.gather("a checkpoint", next)[0]);
  last_saved_ = Clock::now();
  std::error_code ignored;  // A file that stays does no harm.
  for (; std::ssize(earlier) >= options_.keep; earlier.erase(earlier.begin()))
    fs::remove(earlier.begin()->second, ignored);
}

std::string CheckpointFolder::end_of_call(std::size_t call) const {
  return text("{}/fit-{:06}{}", options_.folder, call + 1, extension);
}

void CheckpointFolder::thin_out_ends(std::size_t calls) const {
  constexpr std::int64_t phases = 8;
  const std::int64_t call = static_cast<std::int64_t>(calls) - options_.keep - 1;
  std::error_code ignored;
  if (call >= phases && ranks_.is_chief()) fs::remove(end_of_call(call), ignored);
}

void CheckpointFolder::keep_latest_as_end_of(std::size_t call) const {
  const std::optional<std::string> latest = ranks_.is_chief() ? latest_checkpoint(path_) : std::nullopt;
  if (!latest) return;
  const std::string kept = end_of_call(call);
  std::error_code error;
  fs::remove(kept, error);
  fs::create_hard_link(*latest, kept, error);
  if (error) fs::copy_file(*latest, kept, error);  // Some file systems have no links.
  if (error) fail<FileError>("{}: cannot write the file: {}", kept, error.message());
}

}  // namespace tare::nn
