#include "weights/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>

#include "runtime/fail.h"

namespace tare::nn {
namespace {

[[noreturn]] void cannot(std::string_view action, const std::string& path) {
  fail<FileError>("{}: cannot {} the file: {}", path, action, std::generic_category().message(errno));
}

void require_regular(const struct stat& status, const std::string& path) {
  if (S_ISREG(status.st_mode)) return;
  fail<FileError>("{}: this is {}, expected a file", path,
                  S_ISDIR(status.st_mode) ? "a folder" : "a device or a pipe");
}

}  // namespace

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
  while (!buffer.empty()) {
    const ssize_t count = pread(file_.number, buffer.data(), buffer.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) cannot("read", path_);
    if (count == 0) fail<FileError>("{}: the file was truncated while it was being read", path_);
    buffer = buffer.subspan(count);
    offset += count;
  }
}

ReplacementFile::ReplacementFile(std::string path) : path_(std::move(path)), target_(path_) {
  if (path_.empty()) fail<FileError>("save: got an empty path, expected the name of a file");
  struct stat old = {};
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (exists) {
    require_regular(old, path_);
    std::error_code error;  // A symbolic link stays, and what it points to is replaced.
    if (const auto real = std::filesystem::canonical(target_, error); !error) target_ = real;
  }
  static std::atomic<unsigned> made = 0;
  do {
    temporary_ = target_.parent_path() / text(".tare-{}-{}.tmp", getpid(), ++made);
    file_.number = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (file_.number < 0 && errno == EEXIST);
  if (file_.number < 0) cannot("create", path_);
  if (exists) fchmod(file_.number, old.st_mode & 0777U);  // Some file systems have no modes to keep.
}

ReplacementFile::~ReplacementFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void ReplacementFile::write(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(file_.number, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) cannot("write", path_);
    bytes = bytes.subspan(count);
  }
}

void ReplacementFile::commit() {
  if (fsync(file_.number) != 0) cannot("write", path_);
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) cannot("replace", path_);
  temporary_.clear();
  // This makes the new name last too. It is too late to fail, and either file is whole.
  const Descriptor folder(open((target_.parent_path() / ".").c_str(), O_RDONLY | O_CLOEXEC));
  if (folder.number >= 0) fsync(folder.number);
}

}  // namespace tare::nn
