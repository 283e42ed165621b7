#include "files/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <map>
#include <mutex>
#include <utility>

#include "base/fail.h"

namespace tare {
namespace {

[[noreturn]] void cannot(std::string_view action, const std::string& path) {
  fail<FileError>("{}: cannot {} the file: {}", path, action, std::generic_category().message(errno));
}

void require_regular(const struct stat& status, const std::string& path) {
  if (S_ISREG(status.st_mode)) return;
  fail<FileError>("{}: this is {}, expected a file", path,
                  S_ISDIR(status.st_mode) ? "a folder" : "a device or a pipe");
}

void write_all(const Descriptor& file, const std::string& path, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(file.number, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) cannot("write", path);
    bytes = bytes.subspan(count);
  }
}

void write_all_at(const Descriptor& file, const std::string& path, std::uint64_t offset,
                  std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(file.number, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) cannot("write", path);
    bytes = bytes.subspan(count);
    offset += count;
  }
}

void read_all_at(const Descriptor& file, const std::string& path, std::uint64_t offset,
                 std::span<std::byte> buffer) {
  while (!buffer.empty()) {
    const ssize_t count = pread(file.number, buffer.data(), buffer.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) cannot("read", path);
    if (count == 0) fail<FileError>("{}: the file was truncated while it was being read", path);
    buffer = buffer.subspan(count);
    offset += count;
  }
}

/// Returns the prefix of the names of this machine's temporary files.
std::string temporary_prefix() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return text(".tare-{:x}-", std::hash<std::string_view>()(host.data()));
}

/// Removes abandoned temporary files from `folder`, but not on every call: listing a large folder for each
/// file written would take quadratic time. After a sweep, the folder is skipped for fifty times as long as
/// the sweep took.
void sweep_now_and_then(const std::string& folder) {
  using Clock = std::chrono::steady_clock;
  static std::mutex mutex;
  static std::map<std::string, Clock::time_point> not_before;
  const std::lock_guard lock(mutex);
  const Clock::time_point start = Clock::now();
  std::erase_if(not_before, [&](const auto& entry) { return entry.second <= start; });
  if (not_before.contains(folder)) return;
  remove_abandoned_files(folder);
  not_before[folder] = start + 50 * (Clock::now() - start);
}

}  // namespace

FileStamp FileStamp::of(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return {};
  return {status.st_ino, static_cast<std::uint64_t>(status.st_size),
          static_cast<std::uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000 + status.st_mtim.tv_nsec};
}

Descriptor::~Descriptor() {
  if (number >= 0) close(number);
}

// Without O_NONBLOCK, opening a pipe would wait for a writer.
SourceFile::SourceFile(std::string path)
    : path_(std::move(path)), file_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status = {};
  if (file_.number < 0 || fstat(file_.number, &status) != 0) cannot("open", path_);
  require_regular(status, path_);
  size_ = status.st_size;
}

void SourceFile::read(std::uint64_t offset, std::span<std::byte> buffer) const {
  read_all_at(file_, path_, offset, buffer);
}

std::shared_ptr<std::byte> SourceFile::map() const {
  const std::size_t bytes = std::max<std::size_t>(size_, 1);
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file_.number, 0);
  if (start == MAP_FAILED) cannot("map", path_);
  return {static_cast<std::byte*>(start), [bytes](std::byte* mapped) { munmap(mapped, bytes); }};
}

ReplacementFile::ReplacementFile(std::string path) : path_(std::move(path)), target_(path_) {
  if (path_.empty()) fail<FileError>("got an empty path, expected the name of a file");
  struct stat old = {};
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (exists) {
    require_regular(old, path_);
    std::error_code error;  // For a symbolic link, replace the target and keep the link.
    if (const auto real = std::filesystem::canonical(target_, error); !error) target_ = real;
  }
  sweep_now_and_then(target_.parent_path() / ".");
  static std::atomic<unsigned> made = 0;
  // Retry if another process's sweep removed the file before it was locked, which leaves it with no links.
  for (struct stat own = {}; own.st_nlink == 0;) {
    if (file_.number >= 0) close(file_.number);
    temporary_ = target_.parent_path() / text("{}{}-{}.tmp", temporary_prefix(), getpid(), ++made);
    file_.number = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file_.number < 0 && errno == EEXIST) continue;
    if (file_.number < 0) cannot("create", path_);
    flock(file_.number, LOCK_EX);  // The lock tells sweeps that the file is not abandoned.
    if (fstat(file_.number, &own) != 0) break;
  }
  if (exists) fchmod(file_.number, old.st_mode & 0777U);  // Some file systems have no modes to keep.
}

ReplacementFile::~ReplacementFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void ReplacementFile::write(std::span<const std::byte> bytes) const { write_all(file_, path_, bytes); }

void ReplacementFile::write_at(std::uint64_t offset, std::span<const std::byte> bytes) const {
  write_all_at(file_, path_, offset, bytes);
}

void ReplacementFile::commit() {
  if (fsync(file_.number) != 0) cannot("write", path_);
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) cannot("replace", path_);
  temporary_.clear();
  // Syncing the folder makes the rename durable. A failure is ignored, since the old file and the new file
  // are both complete.
  const Descriptor folder(open((target_.parent_path() / ".").c_str(), O_RDONLY | O_CLOEXEC));
  if (folder.number >= 0) fsync(folder.number);
}

// This creates and unlinks a file, because not every file system has O_TMPFILE. A kill just before the unlink
// leaves an empty file, which a sweep removes.
ScratchFile::ScratchFile(const std::string& folder) : path_(folder) {
  sweep_now_and_then(folder);
  constexpr std::string_view ending = ".tmp";
  std::string name = text("{}/{}XXXXXX{}", folder, temporary_prefix(), ending);
  file_.number = mkostemps(name.data(), ending.size(), O_CLOEXEC);
  if (file_.number < 0) cannot("create", path_);
  unlink(name.c_str());
}

std::uint64_t ScratchFile::grow(std::uint64_t bytes) {
  errno = EINTR;
  while (errno == EINTR)
    errno = posix_fallocate(file_.number, static_cast<off_t>(size_), static_cast<off_t>(bytes));
  if (errno != 0) cannot("grow", path_);
  return std::exchange(size_, size_ + bytes);
}

void ScratchFile::read(std::uint64_t offset, std::span<std::byte> buffer) const {
  read_all_at(file_, path_, offset, buffer);
}

void ScratchFile::write(std::uint64_t offset, std::span<const std::byte> bytes) const {
  write_all_at(file_, path_, offset, bytes);
}

GrowingFile::GrowingFile(std::string path)
    : path_(std::move(path)), file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  if (file_.number < 0) cannot("create", path_);
}

void GrowingFile::write(std::string_view bytes) const {
  const off_t end = lseek(file_.number, 0, SEEK_END);
  try {
    write_all(file_, path_, std::as_bytes(std::span(bytes)));
  } catch (const FileError&) {  // A partial entry would corrupt the entries after it.
    std::ignore = ftruncate(file_.number, end);
    throw;
  }
}

std::string read_file(const std::string& path) {
  const SourceFile file(path);
  std::string content(file.size(), '\0');
  file.read(0, std::as_writable_bytes(std::span(content)));
  return content;
}

void replace_file(const std::string& path, std::string_view content) {
  ReplacementFile file(path);
  file.write(std::as_bytes(std::span(content)));
  file.commit();
}

bool make_folder(const std::string& path) {
  std::error_code error;
  const bool is_new = std::filesystem::create_directories(path, error);
  if (error) fail<FileError>("{}: cannot make the folder: {}", path, error.message());
  return is_new;
}

void remove_abandoned_files(const std::string& folder, bool is_own_folder) {
  const auto yesterday = std::filesystem::file_time_type::clock::now() - std::chrono::hours(24);
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(".tare-") || !name.ends_with(".tmp")) continue;
    if (!is_own_folder && !name.starts_with(temporary_prefix()) && entry.last_write_time(ignored) > yesterday)
      continue;
    const Descriptor file(open(entry.path().c_str(), O_WRONLY | O_CLOEXEC | O_NONBLOCK));
    if (file.number >= 0 && flock(file.number, LOCK_EX | LOCK_NB) == 0) unlink(entry.path().c_str());
  }
}

}  // namespace tare
